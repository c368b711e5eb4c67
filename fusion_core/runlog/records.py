"""What a segment holds: one header, then a record for each round.

Stored logs must open in every later version. A field may be added at the end, with a default; any
other change needs a new FORMAT and a migration.
"""

from typing import Literal, Self

import msgspec
import numpy as np

from fusion_core.arrays import Bools, Floats, Ints, pack
from fusion_core.files import LOG_SUFFIX
from fusion_core.rules import Policy
from fusion_core.scenario import Scenario

FORMAT = 1
SEGMENT_NAME = "segment-{:06d}" + LOG_SUFFIX
SEGMENT_PATTERN = "segment-*" + LOG_SUFFIX

AGENT = np.dtype("<u2")
ANCHOR = np.dtype("<u4")

Origin = Literal["emulated", "recorded", "imported"]
"""Evidence is drawn from the models, read from sensors, or taken from another system's log."""


class Provenance(msgspec.Struct, frozen=True):
    """Where a run came from."""

    origin: Origin
    counterfactual: bool = False
    notes: tuple[str, ...] = ()
    """What a reader of the results must know, in sentences."""


class Checkpoint(msgspec.Struct, frozen=True):
    """The server's state before the first round of a segment."""

    round: int
    fused: bytes


class Header(msgspec.Struct, frozen=True):
    format: int
    scenario: Scenario
    provenance: Provenance
    checkpoint: Checkpoint


class Round(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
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
    policy: Policy | None
    """On disk, None stands for that of the record before."""
    dropped: dict[str, int]
    """The messages left out since the round before, counted by kind."""
    original: int | None = None
    """In a counterfactual run, the decision of the run that it replays."""

    @classmethod
    def of(
        cls,
        number: int,
        time: int,
        *,
        spoke: Bools,
        anchors: Ints,
        beliefs: Floats,
        fused: Floats,
        truth: int,
        policy: Policy,
        dropped: dict[str, int],
    ) -> Self:
        """From arrays over the whole fleet."""
        speakers = spoke.nonzero()[0]
        uplinks = speakers.astype(AGENT).tobytes(), anchors[speakers].astype(ANCHOR).tobytes()
        return cls(
            number, time, *uplinks, pack(beliefs[speakers]), pack(fused), truth, policy, dropped
        )
