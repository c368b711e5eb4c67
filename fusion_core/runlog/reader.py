"""Streaming a run log as blocks of dense arrays, in memory that does not grow with the run."""

from collections.abc import Iterator
from itertools import chain, groupby, islice, pairwise
from operator import itemgetter
from pathlib import Path

import numpy as np

from fusion_core.errors import InputError
from fusion_core.rules import Policy
from fusion_core.runlog.blocks import Block, Setting
from fusion_core.runlog.records import Round
from fusion_core.runlog.segments import Segment, segments_of
from fusion_core.runlog.window import WHOLE_RUN, Window

_BLOCK_ENTRIES = 2**17  # rounds × agents × hypotheses: large for NumPy, small for the cache


class RunLog:
    """A run on disk, as it stood when it was opened.

    It may still be growing, or have been cut short, or have had its first segments archived.
    One segment, given in place of the folder, is read by itself.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._segments = segments_of(folder)
        if len(self._segments) > 1 and self._segments[-1].is_stillborn():
            self._segments.pop()
        header = self._segments[0].header()
        self.scenario = header.scenario
        self.provenance = header.provenance
        self.start = self._segments[0].standing()
        """Before the first round that the folder holds."""
        self._start = header.checkpoint.fused

    def last_round(self) -> int:
        return self._segments[-1].last_round

    def blocks(self, window: Window = WHOLE_RUN, *, to_the_end: bool = True) -> Iterator[Block]:
        """Every round, in blocks that each lie inside the window or outside it.

        Unless `to_the_end`, reading stops with the window. One that holds no round is an error.
        """
        shape = len(self.scenario.agents), len(self.scenario.hypotheses)
        size, previous = max(1, _BLOCK_ENTRIES // (shape[0] * shape[1])), self._start
        for setting, alike in groupby(self._stretches(window, to_the_end), itemgetter(0)):
            records = chain.from_iterable(map(itemgetter(1), alike))
            while rounds := list(islice(records, size)):
                try:
                    block = Block.of(rounds, previous, setting, *shape)
                except (IndexError, OverflowError, ValueError):
                    raise InputError(
                        f"{self.folder}: rounds {rounds[0].number:,} to {rounds[-1].number:,} "
                        "do not fit the scenario in the log's header"
                    ) from None
                previous = rounds[-1].fused
                yield block

    def _stretches(self, window: Window, to_the_end: bool) -> Iterator[tuple[Setting, list[Round]]]:
        policy, met = Policy(), window == WHOLE_RUN
        ends: list[Round] = []
        for period, records in self._batches():
            ends = [(ends or records)[0], records[-1]]
            cuts = [row for row, r in enumerate(records) if r.policy is not None]
            for start, stop in pairwise(sorted({0, *cuts, len(records)})):
                policy = records[start].policy or policy
                for side, rounds in window.split(records[start:stop]):
                    met |= side == 0
                    if side > 0 and met and not to_the_end:
                        return
                    yield Setting(policy, period, side), rounds
            if records[-1].number >= window.last_round and met and not to_the_end:
                return
        if not met:
            raise InputError(
                f"{self.folder}: no round of the run lies in that range{_extent(ends)}"
            )

    def _batches(self) -> Iterator[tuple[float | None, list[Round]]]:
        """Each with its period."""
        number, fused = self.start.round, self._start
        for segment in self._segments:
            opening = segment.opening()
            if (opening.checkpoint.round, opening.checkpoint.fused) != (number, fused):
                raise _discontinuity(segment, number, opening.checkpoint.round)
            for records in segment.batches():
                number, fused = records[-1].number, records[-1].fused
                yield opening.provenance.period, records


def _discontinuity(segment: Segment, reached: int, start: int) -> InputError:
    cause = "this segment is from another run"
    if start > reached:
        cause = f"the rounds up to {start:,} are missing, or {cause}"
    return InputError(f"{segment.path}: does not continue from round {reached:,}; {cause}")


def _extent(ends: list[Round]) -> str:
    if not ends:
        return ""
    first, last = (f"{r.number:,} at {np.datetime64(r.time // 10**6, 's')}Z" for r in ends)
    return f"; it goes from round {first} to {last}"
