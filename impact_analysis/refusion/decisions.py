"""Another system's CSV of timed soft decisions, read as evidence."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fusion_core import tables
from fusion_core.arrays import Bools, Floats, Ints
from fusion_core.errors import InputError, listing
from fusion_core.models import Scores
from fusion_core.rules import UNKNOWN
from fusion_core.scenario.names import as_topic_name, fold
from fusion_core.scenario.schema import MAX_AGENTS
from fusion_core.spans import Span
from impact_analysis.refusion.gathering import from_columns, from_rows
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
    moments: Ints
    """Small numbers, which the rows of the same round and time share."""
    truth: Ints
    anchors: Ints | None
    """Only our own export has these."""
    had_pins: bool


def read_decisions(path: Path, reading: Reading) -> Decisions:
    with tables.open_table(path, reading.expected_columns()) as table:
        layout = find_layout(table, reading)
        posteriors = reading.values == "posteriors" and not layout.ours
        scores = [name for group in layout.groups for name in group.columns(priors=posteriors)]
        columns = tables.read_columns(
            table,
            Span(),
            numbers=[*layout.counters, *scores],
            scores=scores,
            texts=[*layout.clock, *filter(None, [layout.agent, layout.label, layout.category])],
        )
        times = read_times(columns, layout.clock) if layout.clock else None
        rounds = read_rounds(columns, "round") if "round" in layout.counters else None
        moments = _moments(rounds, times)
        names, agents = _agents(columns, layout)
        if layout.category:
            found = from_rows(columns, layout, moments * len(names) + agents, reading)
            agents = agents[found.rows]
        else:
            found = from_columns(columns, layout, priors=posteriors)

        whole = _whole(found.values, columns.lines[found.rows])
        rows, agents, evidence = found.rows[whole], agents[whole], found.values[whole]
        if not layout.ours:
            lines = columns.lines[rows]
            if found.priors is None:
                log_priors = _training_priors(reading, names, len(found.hypotheses))[agents]
            else:
                log_priors = _running_priors(found.priors[whole], lines, logs=reading.logs)
            evidence = _evidence(evidence, log_priors, reading, found.hypotheses, lines)
        return Decisions(
            hypotheses=found.hypotheses,
            names=names,
            rows=rows,
            agents=agents,
            evidence=evidence,
            times=times,
            rounds=rounds,
            moments=moments,
            truth=_truth(columns, layout.label, found.hypotheses, moments),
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


def _moments(rounds: Ints | None, times: Ints | None) -> Ints:
    moments = np.zeros(1, np.int64)
    for each in (rounds, times):
        if each is not None:
            moments = _ranks(moments * len(each) + _ranks(each))
    return moments


def _ranks(values: Ints) -> Ints:
    return np.unique(values, return_inverse=True)[1]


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
    cause = "the prior is 0 for a hypothesis, so the new evidence cannot be told from the posterior"
    if logs:
        _refuse(priors <= tables.LOG_OF_ZERO, lines, cause)
        return priors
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
    rows = rows[moments[rows].argsort(kind="stable")]
    clash = (np.diff(moments[rows]) == 0) & (np.diff(truth[rows]) != 0)
    if clash.any():
        place = columns.place(label, rows[clash.argmax() + 1])
        raise InputError(f"{place}: another row of the same time differs, so this is not the truth")
    return truth


def _refuse(wrong: Bools, lines: Ints, cause: str) -> None:
    if wrong.any():
        raise InputError(f"line {lines[wrong.any(axis=1).argmax()]:,}: {cause}")
