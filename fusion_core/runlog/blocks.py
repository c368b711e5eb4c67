"""Consecutive rounds of a log as dense arrays."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from fusion_core.arrays import Bools, Floats, Ints, unpack
from fusion_core.rules import UNKNOWN, PinMask, Policy
from fusion_core.runlog.records import AGENT, ANCHOR, Altered, Round


class Setting(NamedTuple):
    """What all the rounds of a block share. See `Block`."""

    policy: Policy
    period: float | None
    side: int


@dataclass(frozen=True)
class Block:
    """Consecutive rounds under the same policy. Entries of silent agents are 0.

    The policy says who is set aside, so each of the guard's rulings starts a block.
    """

    numbers: Ints  # (rounds,)
    times: Ints  # (rounds,), Unix microseconds
    truth: Ints  # (rounds,), or UNKNOWN
    spoke: Bools  # (rounds, agents)
    anchors: Ints  # (rounds, agents)
    beliefs: Floats  # (rounds, agents, hypotheses), before any pin
    fused: Floats  # (rounds, hypotheses)
    previous: Floats  # (rounds, hypotheses), the fused belief one round earlier
    policy: Policy
    dropped: Counter[str]
    late: Ints  # (agents,), how many uplinks missed their deadline
    events: Counter[str]
    starts: frozenset[int]  # the rounds with which a server started
    altered: "Alterations"
    rebuilt: Floats | None  # (hypotheses,), what the first round built on, if not `previous`
    original: Ints | None  # (rounds,), the decisions of the run that this one replays
    period: float | None  # seconds; a server may be started again at another
    side: int
    """−1 before the window that was asked for, 0 inside it, and 1 after."""

    @classmethod
    def of(
        cls, rounds: list[Round], previous: bytes, setting: Setting, agents: int, hypotheses: int
    ) -> Self:
        """It raises IndexError, OverflowError or ValueError if they do not fit such a fleet."""
        count, policy = len(rounds), setting.policy
        numbers = np.arange(rounds[0].number, rounds[-1].number + 1)
        truth = np.fromiter([r.truth for r in rounds], np.int64, count)
        fused = unpack(b"".join([previous, *[r.fused for r in rounds]]))
        fused = fused.reshape(count + 1, hypotheses)
        spoke, anchors, beliefs = _uplinks(rounds, agents, hypotheses)

        eventful = [r for r in rounds if r.dropped or r.late or r.events or r.altered]
        dropped: Counter[str] = Counter()
        for record in eventful:
            for kind, times in record.dropped.items():
                dropped[kind] += times
        late = [entry.agent for r in eventful for entry in r.late]
        events = [(r.number, event.kind) for r in eventful for event in r.events]
        entries = [(r.number - rounds[0].number, e) for r in eventful for e in r.altered]
        altered = Alterations.of(entries, hypotheses)

        PinMask.of(policy.pins, agents, hypotheses)
        named = [*late, *altered.agents.tolist(), *policy.muted, *(e.agent for e in policy.aside)]
        if min(named, default=0) < 0 or max(named, default=0) >= agents:
            raise IndexError
        if truth.min() < UNKNOWN or truth.max() >= hypotheses or (numbers <= anchors.T).any():
            raise ValueError
        first = rounds[0]
        return cls(
            numbers=numbers,
            times=np.fromiter([r.time for r in rounds], np.int64, count),
            truth=truth,
            spoke=spoke,
            anchors=anchors,
            beliefs=beliefs,
            fused=fused[1:],
            previous=fused[:-1],
            dropped=+dropped,
            late=np.bincount(np.array(late, np.int64), minlength=agents),
            events=Counter(kind for _, kind in events),
            starts=frozenset(number for number, kind in events if kind == "start"),
            altered=altered,
            rebuilt=unpack(first.rebuilt).reshape(hypotheses) if first.rebuilt else None,
            original=None if first.original is None else np.array([r.original for r in rounds]),
            **setting._asdict(),
        )

    def in_columns(self) -> Self:
        """The same, with each agent's rounds side by side in memory.

        NumPy is several times quicker along thousands of rounds than across a few agents or
        hypotheses, and what it computes from such arrays is laid out alike.
        """
        names = "spoke", "anchors", "fused", "previous"
        columns: dict[str, Any] = {name: np.asfortranarray(getattr(self, name)) for name in names}
        return replace(self, **columns)

    @cached_property
    def gaps(self) -> Ints:
        """How many rounds each uplink is past its anchor, (rounds, agents)."""
        return (self.numbers[:, None] - self.anchors) * self.spoke

    def mask(self) -> PinMask:
        return PinMask.of(self.policy.pins, *self.beliefs.shape[1:])

    @cached_property
    def aside(self) -> Bools:
        """Who the guard has set aside, (agents,)."""
        aside = np.zeros(self.spoke.shape[1], bool)
        aside[[entry.agent for entry in self.policy.aside]] = True
        return aside

    @cached_property
    def heard(self) -> Bools:
        """The uplinks that passed the guard, (rounds, agents)."""
        return self.spoke & ~self.aside

    @cached_property
    def heard_gaps(self) -> Ints:
        """The gaps of those uplinks, as they were pooled."""
        gaps = self.gaps.copy(order="K")
        gaps[self.altered.where(self.altered.rebased)] = 1
        return gaps * self.heard

    @cached_property
    def limited(self) -> Bools:
        """Those whose evidence the guard cut, (rounds, agents)."""
        limited = np.zeros_like(self.spoke)
        limited[self.altered.where(self.altered.limits < np.inf)] = True
        return limited & self.spoke

    def pooled(self) -> tuple[Floats, Floats, Bools]:
        """The priors, the beliefs and who was heard, as the pooling rule got them."""
        previous, (beliefs, heard) = self.previous, self.mask().apply(self.beliefs, self.spoke)
        if self.rebuilt is not None:
            previous = np.vstack([self.rebuilt, previous[1:]])
        if len(self.altered.rows):
            beliefs = beliefs.copy()
            beliefs[self.altered.rows, self.altered.agents] = self.altered.beliefs
        # The order in memory is the order of the sums, which must be the server's.
        return np.ascontiguousarray(previous), beliefs, np.ascontiguousarray(heard & ~self.aside)


@dataclass(frozen=True)
class Alterations:
    """A block's `Altered` entries, as arrays."""

    rows: Ints
    agents: Ints
    beliefs: Floats
    limits: Floats
    rebased: Bools

    @classmethod
    def of(cls, entries: list[tuple[int, Altered]], hypotheses: int) -> Self:
        return cls(
            np.array([row for row, _ in entries], np.int64),
            np.array([entry.agent for _, entry in entries], np.int64),
            unpack(b"".join([e.belief for _, e in entries])).reshape(len(entries), hypotheses),
            np.array([entry.limit for _, entry in entries]),
            np.array([entry.rebased for _, entry in entries], bool),
        )

    def where(self, chosen: Bools) -> tuple[Ints, Ints]:
        return self.rows[chosen], self.agents[chosen]


def _uplinks(rounds: list[Round], agents: int, hypotheses: int) -> tuple[Bools, Ints, Floats]:
    """Who spoke, their anchors and their beliefs, spread out over the whole fleet."""
    packed = [r.speakers for r in rounds]
    speakers = np.frombuffer(b"".join(packed), AGENT)
    if speakers.max(initial=0) >= agents:
        raise IndexError
    counts = np.fromiter(map(len, packed), np.int64, len(rounds)) // AGENT.itemsize
    # Gathering from the uplinks, with a row of zeros in front, is quicker than scattering them.
    source = np.zeros((len(rounds), agents), np.intp)
    places = np.arange(0, source.size, agents).repeat(counts) + speakers
    source.ravel()[places] = np.arange(1, len(speakers) + 1)
    anchors = np.frombuffer(b"".join([bytes(4), *[r.anchors for r in rounds]]), ANCHOR)
    beliefs = unpack(b"".join([bytes(8 * hypotheses), *[r.beliefs for r in rounds]]))
    return (
        source > 0,
        anchors.reshape(len(speakers) + 1).astype(np.int64).take(source),
        beliefs.reshape(len(speakers) + 1, hypotheses).take(source, axis=0),
    )
