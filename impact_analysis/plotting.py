"""The look of every plot: one colour for each protocol, from Okabe and Ito's colour-blind set."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from fusion_core.rules import Idle, Protocol

INK, MUTED = "#222222", "#777777"

HYPOTHESIS_COLOURS = ("#332288", "#DDCC77", "#CC6677", "#88CCEE", "#117733", "#AA4499")
"""From Paul Tol's muted set, so that no hypothesis passes for a protocol."""


@dataclass(frozen=True)
class Variant:
    """A protocol, with the form that a pin takes under it."""

    protocol: Protocol
    idle: Idle
    label: str
    colour: str
    marker: str

    @property
    def line(self) -> dict[str, Any]:
        return {"color": self.colour, "linestyle": "--" if self.idle == "uniform" else "-"}

    @property
    def points(self) -> dict[str, Any]:
        face = "white" if self.idle == "uniform" else self.colour
        return {"color": self.colour, "marker": self.marker, "mfc": face, "linestyle": "none"}


VARIANTS = (
    Variant("synchronous", "silent", "synchronous", "#0072B2", "s"),
    Variant("asymmetric", "silent", "asymmetric, idle silent (eq. 4)", "#D55E00", "o"),
    Variant("asymmetric", "uniform", "asymmetric, idle uniform (eq. 13)", "#D55E00", "D"),
    Variant("symmetric", "silent", "symmetric", "#009E73", "^"),
)

PROTOCOLS = {variant.protocol: variant for variant in VARIANTS if variant.idle == "silent"}

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name with dollar signs stays text
    "axes.formatter.use_mathtext": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "fleetfuse",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#E8E8E8",
    "legend.frameon": False,
    "lines.markersize": 5,
    "figure.constrained_layout.use": True,
}


@contextmanager
def styled() -> Iterator[None]:
    """Make and save figures inside this."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws an SVG's text
        yield


def encoded(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=130, metadata={"Date": None} if kind == "svg" else None)
    return buffer.getvalue()
