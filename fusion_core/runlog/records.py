"""What a segment holds: one header, then a record for each round.

Stored logs must open in every later version. A field may be added at the end, with a default; any
other change needs a new FORMAT and a migration.
"""

from typing import Literal

import msgspec
import numpy as np

from fusion_core.rules import Pin
from fusion_core.scenario import Scenario

FORMAT = 1
SEGMENT_NAME = "segment-{:06d}.fflog"
SEGMENT_PATTERN = "segment-*.fflog"

AGENT = np.dtype("<u2")
ANCHOR = np.dtype("<u4")

Origin = Literal["emulated", "recorded"]
"""Whether the observations were drawn from the scenario's models, or came from real sensors."""


class Checkpoint(msgspec.Struct, frozen=True):
    """The server's state before the first round of a segment."""

    round: int
    fused: bytes


class Header(msgspec.Struct, frozen=True):
    format: int
    scenario: Scenario
    origin: Origin
    checkpoint: Checkpoint


class Round(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One round. Arrays are packed, and those of the speakers are in the order of the agents."""

    number: int
    time: int
    """Unix time, in microseconds."""
    speakers: bytes
    anchors: bytes
    beliefs: bytes
    """As the agents sent them, before any pin."""
    fused: bytes
    truth: int
    pins: tuple[Pin, ...] | None
    """On disk, None stands for the pins of the record before."""
    dropped: dict[str, int]
    """The messages left out since the round before, counted by kind."""
