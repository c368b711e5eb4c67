"""Labels that arrive after a run: a CSV that says what was true, by round or by time.

With an `end` column, each row labels a stretch. Without, a file in which each label differs from
the one before lists changes, and a label holds until the next. Otherwise each row labels one round.
A file with neither rounds nor times has a row for every round.
"""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np

from fusion_core import tables
from fusion_core.arrays import Ints
from fusion_core.errors import InputError, listing
from fusion_core.rules import UNKNOWN
from fusion_core.runlog import Block
from fusion_core.scenario import Scenario
from fusion_core.spans import Span
from impact_analysis.times import TIME_COLUMNS, read_rounds, read_times, time_columns

logger = logging.getLogger("fleetfuse")

LABEL_COLUMNS = ("truth", "label", "state")

Key = Literal["round", "time", "row"]


@dataclass(frozen=True)
class Labels:
    path: Path
    key: Key
    starts: Ints
    ends: Ints | None
    """None if each label is for one round."""
    states: Ints

    @classmethod
    def read(cls, path: Path, scenario: Scenario, column: str | None) -> Self:
        candidates = [column] if column else [*filter(None, [scenario.label]), *LABEL_COLUMNS]
        with tables.open_table(path, ["round", "time*", *candidates]) as table:
            column = column or table.first_of(candidates)
            if column is None:
                raise InputError(
                    f"no column is called {listing(candidates)}; name one with --label"
                )
            clock = [] if "round" in table else time_columns(table, [*TIME_COLUMNS, "start"])
            key: Key = "round" if "round" in table else "time" if clock else "row"
            end = ["end"] if "end" in table and key != "row" else []
            columns = tables.read_columns(
                table,
                Span(),
                numbers=["round", *end] if key == "round" else [],
                texts=[column, *clock, *(end if clock else [])],
            )
            states = tables.labels(columns, column, scenario.hypotheses)
            starts, ends = np.arange(1, len(states) + 1), None
            if key == "round":
                starts = read_rounds(columns, "round")
                ends = read_rounds(columns, "end") if end else None
                if starts.min() == 0:
                    raise InputError(
                        f"{columns.place(key, int(starts.argmin()))}: rounds count from 1"
                    )
            elif key == "time":
                starts, ends = read_times(columns, clock), read_times(columns, end) if end else None
            order = starts.argsort(kind="stable")
            starts, states = starts[order], states[order]
            clash = (np.diff(starts) == 0) & (np.diff(states) != 0)
            if ends is not None:
                ends = ends[order]
                clash |= ends[:-1] > starts[1:]
            if clash.any():
                place = columns.place(column, order[clash.argmax() + 1])
                raise InputError(f"{place}: another row gives this {key} a different label")

        every_round = key != "time" and len(states) > 1 and (np.diff(starts) == 1).all()
        if key == "row":
            logger.warning("%s has no round or time column, so its rows are taken as rounds", path)
        elif ends is None and not every_round:
            hold = bool(np.diff(states).all())
            ends = np.full(len(states), np.iinfo(np.int64).max) if hold else None
            reading = "holds until the next" if hold else "is taken for one round only"
            logger.warning("each label in %s %s; an end column would say otherwise", path, reading)
        return cls(path, key, starts, ends, states)

    def apply(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """The blocks with their truth replaced wherever there is a label."""
        rounds, used, before = 0, 0, None
        for block in blocks:
            marks = block.times if self.key == "time" else block.numbers
            latest = self.starts.searchsorted(marks, side="right") - 1
            found = (latest >= 0) & (self.states[latest] != UNKNOWN)
            if self.ends is not None:
                found &= marks <= self.ends[latest]
            else:  # a label belongs to the first round that closes at or after it
                before = marks[0] - 1 if before is None else before
                start = self.starts[latest]  # rounds in which nobody spoke may share a time
                found &= (start > np.append(before, marks[:-1])) | (start == marks)
                before = marks[-1]
            rounds, used = rounds + len(marks), used + int(found.sum())
            yield replace(block, truth=np.where(found, self.states[latest], block.truth))
        if self.key == "row" and rounds != len(self.states):
            raise InputError(
                f"{self.path}: {len(self.states):,} labels for {rounds:,} rounds; "
                "add a round or time column to say which they belong to"
            )
        if not used:
            raise InputError(f"{self.path}: no label falls within the run")
