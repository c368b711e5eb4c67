"""What a segment holds: one header, then a record for each round.

Stored logs must open in every later version. A field may be added at the end, with a default; any
other change needs a new FORMAT and a migration.
"""

import math
from typing import Literal, Self

import msgspec
import numpy as np

from fusion_core.arrays import Bools, Floats, Ints, pack
from fusion_core.rules import Policy
from fusion_core.scenario import Scenario

FORMAT = 1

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
    period: float | None = None
    """The seconds that a real-time round lasts."""


class Checkpoint(msgspec.Struct, frozen=True):
    """The server's state before the first round of a segment."""

    round: int
    fused: bytes
    time: int = 0
    policy: Policy = Policy()
    anchors: bytes = b""
    """Under the symmetric protocol, the last round in which each agent spoke."""
    priors: bytes = b""
    """The fused belief of each of those rounds."""


class Header(msgspec.Struct, frozen=True):
    format: int
    scenario: Scenario
    provenance: Provenance
    checkpoint: Checkpoint


class Received(msgspec.Struct, frozen=True, array_like=True):
    """An uplink as it arrived, before its repair."""

    agent: int
    anchor: int
    belief: bytes


class Late(msgspec.Struct, frozen=True, array_like=True):
    """An uplink that missed its deadline, and how long after its call it came."""

    agent: int
    seconds: float


class Event(msgspec.Struct, frozen=True, array_like=True):
    kind: str
    """start (of a server), join (of an agent's new life), conflict, pin or release."""
    agent: int | None = None


class Altered(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True):
    """A belief as it went on to be pooled, where a pin's noise or the guard changed it."""

    agent: int
    belief: bytes
    limit: float = math.inf
    """The nats that its evidence was cut to."""
    rebased: bool = False
    """Whether its evidence was put on the server's own prior."""


class Round(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """One round. Arrays are packed, and those of the speakers are in the order of the agents."""

    number: int
    time: int
    """Unix time, in microseconds."""
    speakers: bytes
    anchors: bytes
    beliefs: bytes
    """After any repair, and before any pin."""
    fused: bytes
    truth: int
    policy: Policy | None
    """On disk, None stands for that of the record before."""
    dropped: dict[str, int]
    """The messages left out since the round before, counted by kind."""
    original: int | None = None
    """In a counterfactual run, the decision of the run that it replays."""
    received: tuple[Received, ...] = ()
    late: tuple[Late, ...] = ()
    events: tuple[Event, ...] = ()
    altered: tuple[Altered, ...] = ()
    rebuilt: bytes | None = None
    """What the round built on in place of the last fused belief, as an agent was set aside."""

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
        return cls(
            number,
            time,
            speakers.astype(AGENT).tobytes(),
            anchors[speakers].astype(ANCHOR).tobytes(),
            pack(beliefs.take(speakers, axis=0)),
            pack(fused),
            truth,
            policy,
            dropped,
        )
