"""Streaming a run log as blocks of dense arrays, in memory that does not grow with the run."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from fusion_core.arrays import Bools, Floats, Ints, unpack
from fusion_core.errors import InputError
from fusion_core.rules import UNKNOWN, PinMask, Policy
from fusion_core.runlog import records
from fusion_core.runlog.records import Altered, Round
from fusion_core.runlog.segments import segments_in
from fusion_core.runlog.window import WHOLE_RUN, Window

_BLOCK_ENTRIES = 2**16  # rounds × agents × hypotheses: large for NumPy, small for the cache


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
    side: int
    """−1 before the window that was asked for, 0 inside it, and 1 after."""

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
        gaps = self.gaps.copy()
        gaps[self.altered.where(self.altered.rebased)] = 1
        return gaps * self.heard

    @cached_property
    def limited(self) -> Bools:
        """Those whose evidence the guard cut, (rounds, agents)."""
        limited = np.zeros(self.spoke.shape, bool)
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
        return previous, beliefs, heard & ~self.aside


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


class RunLog:
    """A run on disk, as it stood when it was opened.

    It may still be growing, or have been cut short, or have had its first segments archived.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._segments = segments_in(folder)
        if not self._segments:
            cause = "holds no run log" if folder.is_dir() else "is not a folder"
            raise InputError(f"{folder} {cause}; give the folder that `fleetfuse run` wrote")
        if len(self._segments) > 1 and self._segments[-1].is_stillborn():
            self._segments.pop()
        header = self._segments[0].header()
        self.scenario = header.scenario
        self.provenance = header.provenance
        self.start = self._segments[0].standing()
        """Before the first round that the folder holds."""
        self._start = header.checkpoint.fused

    def blocks(self, window: Window = WHOLE_RUN) -> Iterator[Block]:
        """Every round, in blocks that each lie inside the window or outside it."""
        size = max(1, _BLOCK_ENTRIES // (len(self.scenario.agents) * len(self.scenario.hypotheses)))
        previous, policy, side = self._start, Policy(), 0
        pending: list[Round] = []
        whole = window == WHOLE_RUN
        for record in self._rounds():
            now = 0 if whole else window.side(record.number, record.time)
            changed = now != side or (record.policy is not None and record.policy != policy)
            if pending and (changed or len(pending) == size):
                yield self._block(pending, previous, policy, side)
                previous, pending = pending[-1].fused, []
            policy, side = record.policy or policy, now
            pending.append(record)
        if pending:
            yield self._block(pending, previous, policy, side)

    def _rounds(self) -> Iterator[Round]:
        number, fused = self.start.round, self._start
        for segment in self._segments:
            checkpoint = segment.header().checkpoint
            if (checkpoint.round, checkpoint.fused) != (number, fused):
                raise InputError(
                    f"{segment.path}: does not continue from round {number:,}; "
                    "a segment is missing, or this one is from another run"
                )
            for record in segment.rounds():
                number, fused = record.number, record.fused
                yield record

    def _block(self, rounds: list[Round], previous: bytes, policy: Policy, side: int) -> Block:
        shape = len(rounds), len(self.scenario.agents), len(self.scenario.hypotheses)
        spoke = np.zeros(shape[:2], bool)
        anchors = np.zeros(shape[:2], np.int64)
        beliefs = np.zeros(shape)
        numbers = np.arange(rounds[0].number, rounds[-1].number + 1)
        counts = np.array([len(r.speakers) for r in rounds]) // records.AGENT.itemsize
        try:
            speakers = np.frombuffer(b"".join([r.speakers for r in rounds]), records.AGENT)
            where = np.repeat(np.arange(len(rounds)), counts), speakers
            spoke[where] = True
            anchors[where] = np.frombuffer(b"".join([r.anchors for r in rounds]), records.ANCHOR)
            beliefs[where] = unpack(b"".join([r.beliefs for r in rounds])).reshape(-1, shape[2])
            fused = unpack(b"".join([previous, *[r.fused for r in rounds]]))
            fused = fused.reshape(len(rounds) + 1, shape[2])
            truth = np.array([r.truth for r in rounds], np.int64)
            late = np.zeros(shape[1], np.int64)
            np.add.at(late, [entry.agent for r in rounds for entry in r.late], 1)
            PinMask.of(policy.pins, *shape[1:])
            entries = [(row, entry) for row, r in enumerate(rounds) for entry in r.altered]
            altered = Alterations.of(entries, shape[2])
            rebuilt = unpack(rounds[0].rebuilt).reshape(shape[2]) if rounds[0].rebuilt else None
            named = [*altered.agents.tolist(), *(entry.agent for entry in policy.aside)]
            if not all(0 <= agent < shape[1] for agent in named):
                raise ValueError
            if truth.min() < UNKNOWN or truth.max() >= shape[2] or (numbers <= anchors.T).any():
                raise ValueError
        except (IndexError, ValueError, OverflowError):
            raise InputError(
                f"{self.folder}: rounds {rounds[0].number:,} to {rounds[-1].number:,} "
                "do not fit the scenario in the log's header"
            ) from None
        events = [(r.number, event.kind) for r in rounds for event in r.events]
        return Block(
            numbers=numbers,
            times=np.array([r.time for r in rounds]),
            truth=truth,
            spoke=spoke,
            anchors=anchors,
            beliefs=beliefs,
            fused=fused[1:],
            previous=fused[:-1],
            policy=policy,
            original=None if rounds[0].original is None else np.array([r.original for r in rounds]),
            side=side,
            dropped=sum((Counter(r.dropped) for r in rounds if r.dropped), Counter()),
            late=late,
            events=Counter(kind for _, kind in events),
            starts=frozenset(number for number, kind in events if kind == "start"),
            altered=altered,
            rebuilt=rebuilt,
        )
