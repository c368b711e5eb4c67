"""Gathering each decision's value for every hypothesis, from a row's columns or from many rows."""

import logging
from dataclasses import dataclass

import numpy as np

from fusion_core import tables
from fusion_core.arrays import Floats, Ints
from fusion_core.errors import InputError, quote
from fusion_core.rules import UNKNOWN
from fusion_core.scenario.schema import MAX_HYPOTHESES
from impact_analysis.refusion.layouts import Layout, Reading

logger = logging.getLogger("fleetfuse")


@dataclass(frozen=True)
class Gathered:
    hypotheses: list[str]
    rows: Ints
    """Each decision's first."""
    values: Floats  # (decisions, hypotheses)
    priors: Floats | None


def from_columns(columns: tables.Columns, layout: Layout, *, priors: bool) -> Gathered:
    """Of a long or a wide table. All decisions of one group of columns come before the next's."""
    groups = layout.groups
    return Gathered(
        layout.hypotheses,
        np.tile(np.arange(len(columns.lines)), len(groups)),
        _stacked(columns, [group.values for group in groups]),
        _stacked(columns, [group.priors or [] for group in groups]) if priors else None,
    )


def from_rows(columns: tables.Columns, layout: Layout, keys: Ints, reading: Reading) -> Gathered:
    """Of a tidy table, in which the rows of one decision share a key."""
    category, [group] = layout.category, layout.groups
    assert category is not None, "a tidy table names the hypothesis of each row"
    hypotheses = layout.hypotheses or tables.distinct(columns, category, most=MAX_HYPOTHESES)
    which = tables.codes(columns, category, "hypotheses", hypotheses)
    _, first, decision = np.unique(keys, return_index=True, return_inverse=True)
    cells = np.full((len(first), len(hypotheses)), -1)
    cells[decision, which] = np.arange(len(which))
    if (wrong := (which == UNKNOWN) | (cells[decision, which] != np.arange(len(which)))).any():
        place = columns.place(category, int(wrong.argmax()))
        raise InputError(f"{place}: a decision needs exactly one row for each hypothesis")

    value, *prior = group.columns(priors=reading.values == "posteriors")
    values = columns.numbers[value][cells]
    likeliest = len(first) == len(keys) and not (values < 0.99 / len(hypotheses)).any()
    if likeliest and not (prior or reading.logs):
        logger.warning("each decision gives its likeliest class alone; the others share the rest")
        rest = _rest(columns, value)[first, None] / (len(hypotheses) - 1)
        values = np.where(cells < 0, rest, values)
    elif (cells < 0).any():
        short, missing = np.argwhere(cells < 0)[0]
        place = columns.place(category, first[short])
        raise InputError(f"{place}: this decision has no row for {quote(hypotheses[missing])}")
    return Gathered(hypotheses, first, values, columns.numbers[prior[0]][cells] if prior else None)


def _stacked(columns: tables.Columns, groups: list[list[str | None]]) -> Floats:
    values = np.empty((len(groups), len(columns.lines), len(groups[0])))
    for own, names in zip(values, groups, strict=True):
        for index, name in enumerate(names):
            own[:, index] = columns.numbers[name] if name else _rest(columns, *filter(None, names))
    return values.reshape(-1, values.shape[2])


def _rest(columns: tables.Columns, name: str) -> Floats:
    """The probability that this column leaves."""
    values = columns.numbers[name]
    if (wrong := (values < 0) | (values > 1)).any():
        place, value = columns.place(name, int(wrong.argmax())), values[wrong.argmax()]
        raise InputError(f"{place}: {value:g} is not a probability; write 0 to 1, or 0% to 100%")
    return 1 - values
