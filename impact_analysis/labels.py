"""Labels that arrive after a run: a CSV that says what was true, by round or by time.

Where each row differs from the one before, the file lists changes, and a label holds until the
next. Otherwise each row labels one round, and the rounds between stay as the log has them. A file
with neither a `round` nor a `time` column has a row for every round.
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
from fusion_core.runlog import Block
from fusion_core.scenario import Scenario
from fusion_core.spans import Span
from impact_analysis.times import read_rounds, read_times

logger = logging.getLogger("fleetfuse")

LABEL_COLUMNS = ("truth", "label", "state")


@dataclass(frozen=True)
class Labels:
    path: Path
    key: Literal["round", "time", "row"]
    positions: Ints
    states: Ints
    hold: bool

    @classmethod
    def read(cls, path: Path, scenario: Scenario, column: str | None) -> Self:
        candidates = [column] if column else [*filter(None, [scenario.label]), *LABEL_COLUMNS]
        with tables.open_table(path, ["round", "time", *candidates]) as table:
            column = column or table.first_of(candidates)
            if column is None:
                raise InputError(
                    f"no column is called {listing(candidates)}; name one with --label"
                )
            key: Literal["round", "time", "row"]
            key = "round" if "round" in table else "time" if "time" in table else "row"
            texts = [column, "time"] if key == "time" else [column]
            numbers = ["round"] if key == "round" else []
            columns = tables.read_columns(table, Span(), numbers=numbers, texts=texts)
            states = tables.labels(columns, column, scenario.hypotheses)
            positions = np.arange(1, len(states) + 1)
            if key != "row":
                positions = (read_rounds if key == "round" else read_times)(columns, key)
            if key == "round" and positions.min() == 0:
                place = columns.place(key, int(positions.argmin()))
                raise InputError(f"{place}: rounds count from 1")
            order = positions.argsort(kind="stable")
            positions, states = positions[order], states[order]
            clash = (np.diff(positions) == 0) & (np.diff(states) != 0)
            if clash.any():
                place = columns.place(column, order[clash.argmax() + 1])
                raise InputError(f"{place}: another row gives this {key} a different label")
        consecutive = key != "time" and len(states) > 1 and (np.diff(positions) == 1).all()
        hold = key != "row" and not consecutive and bool(np.diff(states).all())
        if hold:
            logger.warning("%s lists changes, so each label holds until the next", path)
        return cls(path, key, positions, states, hold)

    def apply(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """The blocks with their truth replaced wherever there is a label."""
        rounds, used, before = 0, 0, None
        for block in blocks:
            marks = block.times if self.key == "time" else block.numbers
            latest = self.positions.searchsorted(marks, side="right") - 1
            found = latest >= 0
            if not self.hold:  # a label belongs to the first round that closes at or after it
                before = marks[0] - 1 if before is None else before
                found &= self.positions[latest] > np.append(before, marks[:-1])
                before = marks[-1]
            rounds, used = rounds + len(marks), used + int(found.sum())
            yield replace(block, truth=np.where(found, self.states[latest], block.truth))
        if self.key == "row" and rounds != len(self.states):
            raise InputError(
                f"{self.path}: {len(self.states):,} labels for {rounds:,} rounds; "
                "add a round or time column to say which they belong to"
            )
        if not used:
            raise InputError(f"{self.path}: no label falls within the run; check its {self.key}s")
