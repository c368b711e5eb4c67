"""Runs and predictions as CSV, at full precision."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

import msgspec
import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.rules import Protocol, decide, normalise
from fusion_core.runlog import Block
from fusion_core.scenario import Scenario
from impact_analysis.evidence import with_evidence
from impact_analysis.view import View


def write_rounds(view: View, file: TextIO) -> None:
    """A row for each round. An unknown truth and a tied decision are empty cells."""
    names = _quoted(view.log.scenario.hypotheses)
    _writer(file).writerow(
        ["round", "time", "truth", "decision", *_titles("log_belief", view.log.scenario)]
    )
    for block in view.blocks():
        if block.side == 0:
            states = [names[block.truth].tolist(), names[decide(block.fused)].tolist()]
            _write_columns([_fronts(block), *states, *map(_reprs, block.fused.T)], file)


def write_uplinks(view: View, file: TextIO) -> None:
    """A row for each uplink: the belief that was pooled, and the agent's own evidence.

    In a guarded run, a last column gives the reason why it was set aside, or says "limited".
    """
    scenario = view.log.scenario
    names = _quoted(agent.name for agent in scenario.agents)
    titles = [*_titles("log_belief", scenario), *_titles("evidence", scenario)]
    guard = ["guard"] if scenario.guard else []
    _writer(file).writerow(["round", "time", "agent", "anchor", *titles, "pinned", *guard])
    for block, evidence in with_evidence(view.blocks(), scenario, view.log.start):
        row, agent = block.spoke.nonzero()
        if block.side or not len(row):
            continue
        columns = [
            np.array(_fronts(block), object)[row].tolist(),
            names[agent].tolist(),
            _numerals(block.anchors[row, agent]),
            *map(_reprs, block.pooled()[1][row, agent].T),
            *map(_reprs, normalise(evidence[row, agent]).T),
            _numerals(block.mask().pinned[agent].astype(int)),
        ]
        if guard:
            rulings = np.where(block.limited, "limited", "").astype(object)
            for entry in block.policy.aside:
                rulings[:, entry.agent] = entry.reason
            columns.append(rulings[row, agent].tolist())
        _write_columns(columns, file)


def write_means(scenario: Scenario, means: Mapping[Protocol, Floats], file: TextIO) -> None:
    """A row for each protocol and round of the theory's mean log-ratios."""
    rounds = range(1, scenario.rounds + 1)
    truth = _cells(scenario.hypotheses)[scenario.states(rounds)]
    writer = _writer(file)
    writer.writerow(["protocol", "round", "truth", *_titles("log_ratio", scenario)])
    for protocol, log_ratios in means.items():
        for number, state, row in zip(rounds, truth, log_ratios, strict=True):
            writer.writerow([protocol, number, state, *row.tolist()])


def write_table(columns: Mapping[str, Iterable[object]], file: TextIO) -> None:
    """Any table of results. A number that is not known is an empty cell."""

    def cell(value: object) -> object:
        if isinstance(value, str):
            return as_text(value)
        return "" if isinstance(value, float) and math.isnan(value) else value

    writer = _writer(file)
    writer.writerow(map(as_text, columns))
    writer.writerows(zip(*(map(cell, column) for column in columns.values()), strict=True))


def as_text(name: str) -> str:
    """The name, with an apostrophe in front if a spreadsheet would take it for a formula."""
    formula = name.startswith(("=", "+", "-", "@")) and not re.fullmatch(r"[-+]\d+(\.\d+)?", name)
    return f"'{name}" if formula else name


def _cells(names: Iterable[str]) -> np.typing.NDArray[np.object_]:
    """Names to index into. The empty one at the end is what UNKNOWN, as −1, picks."""
    return np.array([*map(as_text, names), ""], object)


def _titles(prefix: str, scenario: Scenario) -> list[str]:
    return [f"{prefix}.{hypothesis}" for hypothesis in scenario.hypotheses]


def _writer(file: TextIO) -> Any:
    return csv.writer(file, lineterminator="\n")


def _write_columns(columns: list[list[str]], file: TextIO) -> None:
    """Of cells that are quoted already. The csv module would look at each one again."""
    file.write("\n".join(map(",".join, zip(*columns, strict=True))) + "\n")


def _quoted(names: Iterable[str]) -> np.typing.NDArray[np.object_]:
    """As `_cells`, in the quotes that they need in a file."""
    cells = _cells(names)
    for place, name in enumerate(cells[:-1]):
        _writer(line := io.StringIO()).writerow([name])
        cells[place] = line.getvalue()[:-1]
    return cells


def _fronts(block: Block) -> list[str]:
    """Each round's first two cells: its number, and its time in seconds."""
    signs = np.where(block.times < 0, "-", "").tolist()
    seconds, fractions = np.divmod(np.abs(block.times), 10**6)
    parts = _numerals(block.numbers), signs, _numerals(seconds), _numerals(10**6 + fractions)
    return [f"{n},{sign}{whole}.{part[1:]}" for n, sign, whole, part in zip(*parts, strict=True)]


def _numerals(values: Ints | Floats) -> list[str]:
    return msgspec.json.encode(values.tolist()).decode()[1:-1].split(",")


def _reprs(values: Floats) -> list[str]:
    """As `repr` writes them. JSON's encoder is far quicker, and differs only in some exponents."""
    cells, size = _numerals(values), np.abs(values)
    for place in np.flatnonzero(~((size < 1e-9) | ((size >= 1e-4) & (size < 1e16)))).tolist():
        cells[place] = repr(values.item(place))
    return cells
