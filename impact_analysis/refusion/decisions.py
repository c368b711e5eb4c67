"""Another system's CSV of timed soft decisions, read as evidence.

Four layouts are known. *Long* has a row for each decision, with an agent column and a column for
each hypothesis. *Tidy* has a row for each hypothesis of each decision. *Wide* has a row for each
time, and a column for each agent and hypothesis. The fourth is our own `export --uplinks`.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from fusion_core import tables
from fusion_core.arrays import Floats, Ints
from fusion_core.errors import InputError, listing, quote
from fusion_core.models import Scores
from fusion_core.rules import UNKNOWN
from fusion_core.scenario.schema import MAX_AGENTS, MAX_HYPOTHESES
from fusion_core.spans import Span
from impact_analysis.labels import LABEL_COLUMNS
from impact_analysis.refusion.headers import Group, group_columns, guess_hypotheses
from impact_analysis.times import read_rounds, read_times

logger = logging.getLogger("fleetfuse")

Values = Literal["scores", "posteriors"]

_TIME_COLUMNS = ("time", "timestamp", "datetime", "date", "ts", "t")
_AGENT_COLUMNS = ("agent", "device", "sensor", "node", "vehicle", "source")
_HYPOTHESIS_COLUMNS = ("hypothesis", "class")
_VALUE_COLUMNS = ("value", "score", "probability", "posterior", "p")


@dataclass(frozen=True)
class Reading:
    """What the user says about the file. A column that is None is found by its usual names."""

    values: Values | None
    logs: bool = False
    prior: Sequence[float] | None = None
    hypotheses: Sequence[str] | None = None
    time: str | None = None
    agent: str | None = None
    label: str | None = None


@dataclass(frozen=True)
class Decisions:
    """`rows`, `agents` and `evidence` have an entry for each decision; the rest, for each row."""

    hypotheses: list[str]
    names: list[str]
    rows: Ints
    agents: Ints
    evidence: Floats
    times: Ints | None
    rounds: Ints | None
    truth: Ints
    anchors: Ints | None
    """Only our own export has these."""


def read_decisions(path: Path, reading: Reading) -> Decisions:
    named = [reading.time, reading.agent, reading.label, *(reading.hypotheses or ())]
    with tables.open_table(path, [*filter(None, named), "round", "time*", "agent", "*.*"]) as table:
        time = _column(table, reading.time, _TIME_COLUMNS)
        agent = _column(table, reading.agent, _AGENT_COLUMNS)
        label = _column(table, reading.label, LABEL_COLUMNS)
        counters = [name for name in ("round", "anchor") if name in table]
        if time is None and "round" not in counters:
            raise InputError(f"no column of {listing(table.names)} is a time; name it with --time")
        ours = len(counters) == 2 and any(name.startswith("evidence.") for name in table.names)
        if reading.values is None and not ours:
            raise InputError(
                "say what the values are: --values scores if each comes from one observation "
                "alone, or --values posteriors if each also holds the observations before it"
            )
        taken = {time, agent, label, *(table.first_of([name]) for name in counters)}
        free = [name for name in table.names if name and name not in taken]
        category = table.first_of(_HYPOTHESIS_COLUMNS) if agent else None
        value = table.first_of(_VALUE_COLUMNS) if category else None
        if ours:
            free = [name for name in free if name.startswith("evidence.")]
            in_order = [name.removeprefix("evidence.") for name in free]
            reading = Reading("scores", logs=True, hypotheses=reading.hypotheses or in_order)
        hypotheses = list(reading.hypotheses or ())
        if value:
            groups = [Group("", [value], ["prior"] if "prior" in table else None)]
        else:
            hypotheses = hypotheses or guess_hypotheses(
                table, free, wide=not agent, logs=reading.logs
            )
            groups = group_columns(free, hypotheses)
        _check_groups(groups, reading, long=agent is not None)

        posteriors = reading.values == "posteriors"
        numbers = [
            n for g in groups for n in [*g.values, *((g.priors or ()) if posteriors else ())]
        ]
        texts = [name for name in (time, agent, label, value and category) if name]
        columns = tables.read_columns(table, Span(), numbers=[*counters, *numbers], texts=texts)
        times = read_times(columns, time) if time else None
        rounds = read_rounds(columns, "round") if "round" in counters else None
        rows = np.tile(np.arange(len(columns.lines)), len(groups))
        if agent:
            names, agents = _agents(columns, agent)
        else:
            names = [group.stem for group in groups]
            agents = np.repeat(np.arange(len(groups)), len(columns.lines))
        values = _stacked(columns, [group.values for group in groups])
        priors = _stacked(columns, [group.priors or [] for group in groups]) if posteriors else None
        if value and category:
            hypotheses = hypotheses or tables.distinct(columns, category, most=MAX_HYPOTHESES)
            keys = np.column_stack([key for key in (rounds, times, agents) if key is not None])
            rows, cells = _pivot(columns, category, hypotheses, keys)
            agents, values = agents[rows], np.append(values, np.nan)[cells]
            priors = None if priors is None else np.append(priors, np.nan)[cells]

        present = ~np.isnan(values).any(axis=1)
        if not present.any():
            raise InputError("no row holds a value for every hypothesis")
        if (partial := ~present & ~np.isnan(values).all(axis=1)).any():
            notice = "left out decisions that lack some of their values: %d, the first on line %d"
            logger.warning(notice, partial.sum(), columns.lines[rows[partial.argmax()]])
        rows, agents, values = rows[present], agents[present], values[present]
        evidence = values
        if not ours:
            priors = None if priors is None else priors[present]
            evidence = _evidence(values, priors, reading, hypotheses, columns.lines[rows])
        truth = np.full(len(columns.lines), UNKNOWN)
        if label:
            truth = tables.labels(columns, label, hypotheses)
        anchors = read_rounds(columns, "anchor") if ours else None
    return Decisions(hypotheses, names, rows, agents, evidence, times, rounds, truth, anchors)


def _column(table: tables.Table, named: str | None, usual: Sequence[str]) -> str | None:
    return table.names[table.position(named)] if named else table.first_of(usual)


def _check_groups(groups: list[Group], reading: Reading, *, long: bool) -> None:
    if not groups or (long and len(groups) > 1):
        found = listing(group.values[0] for group in groups) or "none"
        raise InputError(f"expected one set of columns for the hypotheses, and found {found}")
    if not long and not all(group.stem for group in groups):
        raise InputError("no column says which agent a row is from; name it with --agent")
    if reading.values == "posteriors":
        if reading.prior is not None:
            raise InputError("--prior is a classifier's training prior, and goes with scores")
        if any(group.priors is None for group in groups):
            raise InputError(
                "a running posterior holds all the evidence before it, so fusing these would count "
                "each observation again and again. Add the prior that each one built on, in "
                "columns such as prior.HYPOTHESIS, or export the scores of single observations"
            )


def _agents(columns: tables.Columns, column: str) -> tuple[list[str], Ints]:
    names = tables.distinct(columns, column, least=1, most=MAX_AGENTS)
    agents = tables.codes(columns, column, "agents", names)
    if (agents == UNKNOWN).any():
        raise InputError(f"{columns.place(column, int(agents.argmin()))}: the agent is missing")
    return names, agents


def _stacked(columns: tables.Columns, groups: list[list[str]]) -> Floats:
    return np.concatenate([np.column_stack([columns.numbers[n] for n in g]) for g in groups])


def _pivot(
    columns: tables.Columns, category: str, hypotheses: list[str], keys: Ints
) -> tuple[Ints, Ints]:
    """For each decision of a tidy table: its first row, and its row for each hypothesis or −1."""
    which = tables.codes(columns, category, "hypotheses", hypotheses)
    _, first, decision = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    cells = np.full((len(first), len(hypotheses)), -1)
    cells[decision, which] = np.arange(len(which))
    if (wrong := (which == UNKNOWN) | (cells[decision, which] != np.arange(len(which)))).any():
        place = columns.place(category, int(wrong.argmax()))
        raise InputError(f"{place}: a decision needs exactly one row for each hypothesis")
    if (short := (cells < 0).any(axis=1)).any():
        place, missing = (
            columns.place(category, first[short.argmax()]),
            cells[short.argmax()].argmin(),
        )
        raise InputError(f"{place}: this decision has no row for {quote(hypotheses[missing])}")
    return first, cells


def _evidence(
    values: Floats, priors: Floats | None, reading: Reading, hypotheses: list[str], lines: Ints
) -> Floats:
    def refuse(wrong: np.typing.NDArray[np.bool_] | np.bool_, cause: str) -> None:
        if wrong.any():
            raise InputError(f"line {lines[wrong.argmax()]:,}: {cause}")

    if not reading.logs:
        refuse((values < 0).any(axis=1), "a probability is negative; for logarithms, pass --logs")
    if reading.hypotheses is None:  # a check on our guess of the columns
        totals = (np.exp(values.clip(max=1)) if reading.logs else values).sum(axis=1)
        refuse(
            np.abs(totals - 1) > 0.05,
            f"the probabilities of {listing(hypotheses)} do not sum to 1; if these are the "
            "hypotheses all the same, or if they are not, name them with --hypotheses",
        )
    prior = None if reading.prior is None else tuple(reading.prior)
    model = Scores(
        input="logits" if reading.logs or priors is not None else "probabilities", prior=prior
    )
    model.check(len(hypotheses))
    if priors is not None:
        refuse(np.isnan(priors).any(axis=1), "the prior that this posterior built on is missing")
        if not reading.logs:
            refuse(
                (priors <= 0).any(axis=1),
                "the prior is 0 for a hypothesis, so the new evidence cannot be told from the "
                "posterior; export logarithms, and pass --logs",
            )
            with np.errstate(divide="ignore"):
                values, priors = np.log(values), np.log(priors)
        values = values - priors
    return model.evidence(values)
