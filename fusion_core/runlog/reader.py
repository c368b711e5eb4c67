"""Streaming a run log as blocks of dense arrays, in memory that does not grow with the run."""

import logging
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from fusion_core.arrays import Bools, Floats, Ints, unpack
from fusion_core.errors import InputError
from fusion_core.rules import PinMask, Policy
from fusion_core.runlog import records
from fusion_core.runlog.frames import BrokenFrameError, read_frames
from fusion_core.runlog.records import Header, Round
from fusion_core.runlog.window import WHOLE_RUN, Window

logger = logging.getLogger("fleetfuse")

_BLOCK_ENTRIES = 2**16  # rounds × agents × hypotheses: large for NumPy, small for the cache
_ROUND = msgspec.msgpack.Decoder(Round)


@dataclass(frozen=True)
class Block:
    """Consecutive rounds under the same policy. Entries of silent agents are 0."""

    numbers: Ints  # (rounds,)
    times: Ints  # (rounds,), Unix microseconds
    truth: Ints  # (rounds,), or UNKNOWN
    spoke: Bools  # (rounds, agents)
    anchors: Ints  # (rounds, agents)
    beliefs: Floats  # (rounds, agents, hypotheses), as sent
    fused: Floats  # (rounds, hypotheses)
    previous: Floats  # (rounds, hypotheses), the fused belief one round earlier
    policy: Policy
    dropped: Counter[str]
    original: Ints | None  # (rounds,), the decisions of the run that this one replays
    side: int
    """−1 before the window that was asked for, 0 inside it, and 1 after."""

    @cached_property
    def gaps(self) -> Ints:
        """How many rounds each uplink is past its anchor, (rounds, agents)."""
        return (self.numbers[:, None] - self.anchors) * self.spoke

    def mask(self) -> PinMask:
        return PinMask.of(self.policy.pins, *self.beliefs.shape[1:])


class _Version(msgspec.Struct):
    format: int


class RunLog:
    """A run on disk. It may still be growing, or have been cut short."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._mentioned = False
        self._segments = sorted(folder.glob(records.SEGMENT_PATTERN))
        if not self._segments:
            cause = "holds no run log" if folder.is_dir() else "is not a folder"
            raise InputError(f"{folder} {cause}; give the folder that `fleetfuse run` wrote")
        with closing(self._payloads(self._segments[0])) as payloads:
            header = self._header(self._segments[0], next(payloads, b""))
        self.scenario = header.scenario
        self.provenance = header.provenance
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
        number, fused = 0, self._start
        for segment in self._segments:
            payloads = self._payloads(segment)
            first = next(payloads, b"")
            if not first and segment == self._segments[-1]:
                return  # the server stopped as it opened this segment
            checkpoint = self._header(segment, first).checkpoint
            if (checkpoint.round, checkpoint.fused) != (number, fused):
                raise InputError(
                    f"{segment}: does not continue from round {number:,}; "
                    "a segment is missing, or this one is from another run"
                )
            for payload in payloads:
                number += 1
                try:
                    record = _ROUND.decode(payload)
                except msgspec.DecodeError as error:
                    raise InputError(f"{segment}: round {number:,} is damaged: {error}") from None
                if record.number != number:
                    raise InputError(f"{segment}: round {number:,} is missing")
                fused = record.fused
                yield record

    def _payloads(self, segment: Path) -> Generator[bytes]:
        try:
            with segment.open("rb") as file:
                yield from read_frames(file)
        except OSError as error:
            raise InputError(f"{segment}: cannot read the file: {error.strerror}") from None
        except BrokenFrameError as broken:
            if not broken.torn or segment != self._segments[-1]:
                raise InputError(
                    f"{segment}: the log is damaged at byte {broken.offset:,}"
                ) from None
            if not self._mentioned:
                self._mentioned = True
                notice = "%s: ignored an unfinished record at the end, from byte %d"
                logger.warning(notice, segment, broken.offset)

    @staticmethod
    def _header(segment: Path, payload: bytes) -> Header:
        try:
            version = msgspec.msgpack.decode(payload, type=_Version).format
            if version > records.FORMAT:
                raise InputError(f"{segment}: log format {version} needs a newer fleetfuse")
            return msgspec.msgpack.decode(payload, type=Header)
        except msgspec.DecodeError:
            raise InputError(f"{segment}: the header is missing or damaged") from None

    def _block(self, rounds: list[Round], previous: bytes, policy: Policy, side: int) -> Block:
        shape = len(rounds), len(self.scenario.agents), len(self.scenario.hypotheses)
        spoke = np.zeros(shape[:2], bool)
        anchors = np.zeros(shape[:2], np.int64)
        beliefs = np.zeros(shape)
        counts = np.array([len(r.speakers) for r in rounds]) // records.AGENT.itemsize
        try:
            speakers = np.frombuffer(b"".join([r.speakers for r in rounds]), records.AGENT)
            where = np.repeat(np.arange(len(rounds)), counts), speakers
            spoke[where] = True
            anchors[where] = np.frombuffer(b"".join([r.anchors for r in rounds]), records.ANCHOR)
            beliefs[where] = unpack(b"".join([r.beliefs for r in rounds])).reshape(-1, shape[2])
            fused = unpack(b"".join([previous, *[r.fused for r in rounds]]))
            fused = fused.reshape(len(rounds) + 1, shape[2])
        except (IndexError, ValueError):
            raise InputError(
                f"{self.folder}: rounds {rounds[0].number:,} to {rounds[-1].number:,} "
                "do not fit the scenario in the log's header"
            ) from None
        return Block(
            numbers=np.arange(rounds[0].number, rounds[-1].number + 1),
            times=np.array([r.time for r in rounds]),
            truth=np.array([r.truth for r in rounds]),
            spoke=spoke,
            anchors=anchors,
            beliefs=beliefs,
            fused=fused[1:],
            previous=fused[:-1],
            policy=policy,
            original=None if rounds[0].original is None else np.array([r.original for r in rounds]),
            side=side,
            dropped=sum((Counter(r.dropped) for r in rounds if r.dropped), Counter()),
        )
