"""Another system's CSV of timed soft decisions, read as evidence."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fusion_core import tables
from fusion_core.arrays import Bools, Floats, Ints
from fusion_core.errors import InputError, listing, quote
from fusion_core.models import Scores
from fusion_core.rules import UNKNOWN
from fusion_core.scenario.names import as_topic_name, fold
from fusion_core.scenario.schema import MAX_AGENTS, MAX_HYPOTHESES
from fusion_core.spans import Span
from impact_analysis.refusion.layouts import Layout, Reading, find_layout
from impact_analysis.times import read_rounds, read_times

logger = logging.getLogger("fleetfuse")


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
    had_pins: bool


def read_decisions(path: Path, reading: Reading) -> Decisions:
    with tables.open_table(path, reading.expected_columns()) as table:
        layout = find_layout(table, reading)
        posteriors = reading.values == "posteriors" and not layout.ours
        value_columns = [group.values for group in layout.groups]
        prior_columns = [group.priors or [] for group in layout.groups] if posteriors else []
        columns = tables.read_columns(
            table,
            Span(),
            numbers=[n for each in [layout.counters, *value_columns, *prior_columns] for n in each],
            texts=[*layout.clock, *filter(None, [layout.agent, layout.label, layout.category])],
        )
        times = read_times(columns, layout.clock) if layout.clock else None
        rounds = read_rounds(columns, "round") if "round" in layout.counters else None
        moments = np.column_stack([each for each in (rounds, times) if each is not None])
        names, agents = _agents(columns, layout)
        rows = np.tile(np.arange(len(columns.lines)), len(layout.groups))
        values = _stacked(columns, value_columns)
        priors = _stacked(columns, prior_columns) if posteriors else None
        hypotheses = layout.hypotheses
        if layout.category:
            hypotheses = hypotheses or tables.distinct(
                columns, layout.category, most=MAX_HYPOTHESES
            )
            keys = np.column_stack([moments, agents])
            rows, cells = _pivot(columns, layout.category, hypotheses, keys)
            agents, values = agents[rows], values[cells, 0]
            priors = None if priors is None else priors[cells, 0]

        whole = _whole(values, columns.lines[rows])
        rows, agents, evidence = rows[whole], agents[whole], values[whole]
        if not layout.ours:
            lines = columns.lines[rows]
            if priors is None:
                log_priors = _training_priors(reading, names, len(hypotheses))[agents]
            else:
                log_priors = _running_priors(priors[whole], lines, logs=reading.logs)
            evidence = _evidence(evidence, log_priors, reading, hypotheses, lines)
        return Decisions(
            hypotheses=hypotheses,
            names=names,
            rows=rows,
            agents=agents,
            evidence=evidence,
            times=times,
            rounds=rounds,
            truth=_truth(columns, layout.label, hypotheses, moments),
            anchors=read_rounds(columns, "anchor") if layout.ours else None,
            had_pins=layout.ours and bool(np.any(columns.numbers.get("pinned", 0))),
        )


def _agents(columns: tables.Columns, layout: Layout) -> tuple[list[str], Ints]:
    """Their names as fleetfuse can use them, and the agent of each row of each group."""
    if layout.agent is None:
        names = [group.stem for group in layout.groups]
        agents = np.repeat(np.arange(len(names)), len(columns.lines))
    else:
        names = tables.distinct(columns, layout.agent, least=1, most=MAX_AGENTS)
        agents = tables.codes(columns, layout.agent, "agents", names)
        if (agents == UNKNOWN).any():
            place = columns.place(layout.agent, int(agents.argmin()))
            raise InputError(f"{place}: the agent is missing")
    # Our export puts an apostrophe in front of a name that a spreadsheet would run.
    return [
        as_topic_name(name.removeprefix("'") if layout.ours else name) for name in names
    ], agents


def _stacked(columns: tables.Columns, groups: list[list[str]]) -> Floats:
    return np.concatenate([np.column_stack([columns.numbers[n] for n in g]) for g in groups])


def _pivot(
    columns: tables.Columns, category: str, hypotheses: list[str], keys: Ints
) -> tuple[Ints, Ints]:
    """For each decision of a tidy table: its first row, and its row for each hypothesis."""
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


def _whole(values: Floats, lines: Ints) -> Bools:
    """Which decisions have a value for every hypothesis."""
    empty = np.isnan(values).sum(axis=1)
    if empty.all():
        raise InputError("no row holds a value for every hypothesis")
    if (partial := (empty > 0) & (empty < values.shape[1])).any():
        notice = "left out decisions that lack some of their values: %d, the first on line %d"
        logger.warning(notice, partial.sum(), lines[partial.argmax()])
    return np.asarray(empty == 0)


def _training_priors(reading: Reading, names: list[str], hypotheses: int) -> Floats:
    """Logarithms, (agents, hypotheses)."""
    if reading.prior is not None:
        Scores(prior=tuple(reading.prior)).check(hypotheses)
        return np.tile(np.log(reading.prior), (len(names), 1))
    return np.log([reading.agent_priors.get(fold(name), [1.0] * hypotheses) for name in names])


def _running_priors(priors: Floats, lines: Ints, *, logs: bool) -> Floats:
    """Logarithms, (decisions, hypotheses)."""
    _refuse(np.isnan(priors), lines, "the prior that this posterior built on is missing")
    if logs:
        return priors
    cause = "the prior is 0 for a hypothesis, so the new evidence cannot be told from the posterior"
    _refuse(priors <= 0, lines, f"{cause}; export logarithms, and pass --logs")
    return np.log(priors)


def _evidence(
    values: Floats, log_priors: Floats, reading: Reading, hypotheses: list[str], lines: Ints
) -> Floats:
    if not reading.logs:
        _refuse(values < 0, lines, "a probability is negative; for logarithms, pass --logs")
        with np.errstate(divide="ignore"):
            values = np.log(values)
    if reading.hypotheses is None:  # a check on our guess of the columns
        _refuse(
            np.abs(np.exp(values.clip(max=1)).sum(axis=1, keepdims=True) - 1) > 0.05,
            lines,
            f"as probabilities, {listing(hypotheses)} do not sum to 1, so they may be the wrong "
            "columns; name the hypotheses with --hypotheses, as logits always need",
        )
    return Scores(input="logits").evidence(values - log_priors)


def _truth(
    columns: tables.Columns, label: str | None, hypotheses: list[str], moments: Ints
) -> Ints:
    if label is None:
        return np.full(len(columns.lines), UNKNOWN)
    truth = tables.labels(columns, label, hypotheses)
    rows = np.flatnonzero(truth != UNKNOWN)
    rows = rows[np.lexsort(moments[rows].T)]
    clash = ~np.diff(moments[rows], axis=0).any(axis=1) & (np.diff(truth[rows]) != 0)
    if clash.any():
        place = columns.place(label, rows[clash.argmax() + 1])
        raise InputError(f"{place}: another row of the same time differs, so this is not the truth")
    return truth


def _refuse(wrong: Bools, lines: Ints, cause: str) -> None:
    if wrong.any():
        raise InputError(f"line {lines[wrong.any(axis=1).argmax()]:,}: {cause}")
