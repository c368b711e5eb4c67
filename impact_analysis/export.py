"""Runs and predictions as CSV, at full precision."""

import csv
import math
import re
from collections.abc import Iterable, Mapping
from typing import TextIO

import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.rules import Protocol, decide, normalise
from fusion_core.runlog import RunLog
from fusion_core.scenario import Scenario
from impact_analysis.evidence import with_evidence


def write_rounds(log: RunLog, file: TextIO) -> None:
    """A row for each round. An unknown truth and a tied decision are empty cells."""
    names = _cells(log.scenario.hypotheses)
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["round", "time", "truth", "decision", *_titles("log_belief", log.scenario)])
    for block in log.blocks():
        front = [block.numbers.tolist(), _seconds(block.times)]
        states = [names[block.truth], names[decide(block.fused)]]
        writer.writerows(zip(*front, *states, *block.fused.T.tolist(), strict=True))


def write_uplinks(log: RunLog, file: TextIO) -> None:
    """A row for each uplink: the belief that was pooled, and the agent's own evidence.

    In a guarded run, a last column gives the reason why it was set aside, or says "limited".
    """
    scenario = log.scenario
    names = _cells(agent.name for agent in scenario.agents)
    titles = [*_titles("log_belief", scenario), *_titles("evidence", scenario)]
    guard = ["guard"] if scenario.guard else []
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["round", "time", "agent", "anchor", *titles, "pinned", *guard])
    for block, evidence in with_evidence(log.blocks(), scenario, log.start):
        row, agent = block.spoke.nonzero()
        columns = [
            block.numbers[row].tolist(),
            _seconds(block.times[row]),
            names[agent],
            block.anchors[row, agent].tolist(),
            *block.pooled()[1][row, agent].T.tolist(),
            *normalise(evidence[row, agent]).T.tolist(),
            block.mask().pinned[agent].astype(int).tolist(),
        ]
        if guard:
            rulings = np.where(block.limited, "limited", "").astype(object)
            for entry in block.policy.aside:
                rulings[:, entry.agent] = entry.reason
            columns.append(rulings[row, agent])
        writer.writerows(zip(*columns, strict=True))


def write_means(scenario: Scenario, means: Mapping[Protocol, Floats], file: TextIO) -> None:
    """A row for each protocol and round of the theory's mean log-ratios."""
    rounds = range(1, scenario.rounds + 1)
    truth = _cells(scenario.hypotheses)[scenario.states(rounds)]
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["protocol", "round", "truth", *_titles("log_ratio", scenario)])
    for protocol, log_ratios in means.items():
        for number, state, row in zip(rounds, truth, log_ratios, strict=True):
            writer.writerow([protocol, number, state, *row.tolist()])


def as_text(name: str) -> str:
    """The name, with an apostrophe in front if a spreadsheet would take it for a formula."""
    formula = name.startswith(("=", "+", "-", "@")) and not re.fullmatch(r"[-+]\d+(\.\d+)?", name)
    return f"'{name}" if formula else name


def _cells(names: Iterable[str]) -> np.typing.NDArray[np.object_]:
    """Names to index into. The empty one at the end is what UNKNOWN, as −1, picks."""
    return np.array([*map(as_text, names), ""], object)


def _titles(prefix: str, scenario: Scenario) -> list[str]:
    return [f"{prefix}.{hypothesis}" for hypothesis in scenario.hypotheses]


def _seconds(microseconds: Ints) -> list[str]:
    return [f"{time // 10**6}.{time % 10**6:06d}" for time in microseconds.tolist()]


def write_table(columns: Mapping[str, Iterable[object]], file: TextIO) -> None:
    """Any table of results. A number that is not known is an empty cell."""

    def cell(value: object) -> object:
        if isinstance(value, str):
            return as_text(value)
        return "" if isinstance(value, float) and math.isnan(value) else value

    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(as_text, columns))
    writer.writerows(zip(*(map(cell, column) for column in columns.values()), strict=True))
