"""The training rows of a CSV: the hypotheses, each row's state and each agent's observations."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fusion_core import tables
from fusion_core.arrays import Bools, Floats, Ints
from fusion_core.errors import InputError, listing, located, quote
from fusion_core.models import Categorical, Gaussian, Model, Poisson, Scores
from fusion_core.rules import UNKNOWN
from fusion_core.scenario.names import fold
from fusion_core.scenario.schema import MAX_HYPOTHESES
from fusion_core.spans import Span
from impact_analysis.score_columns import by_stem

logger = logging.getLogger("fleetfuse")

_MAX_CATEGORIES = 1000
_STRAY_RANGES = 20
_LARGEST_READING = 1e100


@dataclass(frozen=True)
class Sensor:
    name: str
    columns: list[str]
    template: Model
    """A model of the right kind, whose parameters are still to be learnt."""
    observations: Floats


@dataclass(frozen=True)
class Training:
    label: str
    hypotheses: list[str]
    states: Ints
    sensors: list[Sensor]


def read_training(
    path: Path,
    label: str,
    patterns: Mapping[str, Sequence[str]],
    kinds: Mapping[str, str],
    rows: Span,
) -> Training:
    expected = [label, *(pattern for each in patterns.values() for pattern in each)]
    with tables.open_table(path, expected) as table:
        label = table.spelling(label)
        chosen = {}
        for name, each in patterns.items():
            with located(f"agent {quote(name)}"):
                chosen[name] = _choose_columns(table, each, label, kinds[name])
        numbers = [c for name in chosen if kinds[name] != "categorical" for c in chosen[name]]
        texts = [c for name in chosen if kinds[name] == "categorical" for c in chosen[name]]
        scores = [c for name in chosen if kinds[name] in ("scores", "logits") for c in chosen[name]]
        columns = tables.read_columns(
            table, rows, numbers=numbers, texts=[label, *texts], scores=scores
        )

        hypotheses = tables.distinct(columns, label, most=MAX_HYPOTHESES)
        states = tables.labels(columns, label, hypotheses)
        _check_labels(columns, label, hypotheses, states)
        sensors = []
        for name, names in chosen.items():
            with located(f"agent {quote(name)}"):
                sensors.append(_sensor(columns, name, names, kinds[name], hypotheses, states))
    return Training(label, hypotheses, states, sensors)


def _choose_columns(
    table: tables.Table, patterns: Sequence[str], label: str, kind: str
) -> list[str]:
    found = []
    for pattern in patterns:
        matches = [column for column in table.match(pattern) if column != label]
        if not matches:
            raise InputError(f"{quote(label)} is the label, so it cannot also be an observation")
        found += matches
    found = list(dict.fromkeys(found))
    if not found or (kind in ("categorical", "poisson") and len(found) > 1):
        raise InputError(f"a {kind} model cannot read {len(found)} columns")
    return found


def _check_labels(columns: tables.Columns, label: str, hypotheses: list[str], states: Ints) -> None:
    for state, count in enumerate(np.bincount(states[states != UNKNOWN])):
        if count == 1:
            place = columns.place(label, int((states == state).argmax()))
            raise InputError(
                f"{place}: this is the only row labelled {quote(hypotheses[state])}, and a model "
                "needs two; correct the label, or leave the row out"
            )
    if np.count_nonzero(np.diff(states[states != UNKNOWN])) == len(hypotheses) - 1:
        logger.warning(
            "each label is one unbroken stretch, and rows are taken to be in order of time; "
            "if the file is sorted by label instead, pass --forgetting 1"
        )


def _sensor(
    columns: tables.Columns,
    name: str,
    names: list[str],
    kind: str,
    hypotheses: list[str],
    states: Ints,
) -> Sensor:
    template: Model
    if kind == "categorical":
        template = Categorical(
            (), tuple(tables.distinct(columns, names[0], least=1, most=_MAX_CATEGORIES))
        )
    elif kind == "poisson":
        template = Poisson(())
    elif kind == "gaussian":
        template = Gaussian(())
    else:
        template = Scores(input="logits" if kind == "logits" else "probabilities")
        names = _by_hypothesis(names, hypotheses)
    observations = tables.observations(columns, names, template)
    if kind == "gaussian":
        strays = [_strays(columns, column, states) for column in names]
        if any(each.any() for each in strays):
            observations = np.where(np.transpose(strays), np.nan, observations)
    empty = (np.isnan(observations.T) | (states == UNKNOWN)).all(axis=1)
    if empty.all():
        raise InputError(f"{listing(names)} has no value in any labelled training row")
    for column in np.array(names)[empty]:
        logger.warning("column %s is empty in the training rows, so it says nothing", quote(column))
    return Sensor(name, names, template, observations)


def _strays(columns: tables.Columns, column: str, states: Ints) -> Bools:
    """The cells, such as a -999 for "no reading", that alone would decide a variance.

    A stray lies far outside its column's usual range, and as far from the rest of its own state.
    """
    values = columns.numbers[column]
    present = ~np.isnan(values)
    if not present.any():
        return present
    low, high = np.quantile(
        values[present].clip(-_LARGEST_READING, _LARGEST_READING), [0.05, 0.95], method="nearest"
    )
    reach = _STRAY_RANGES * (high - low) or _LARGEST_READING
    strays = np.abs(values) > _LARGEST_READING
    for state in np.unique(states[(values < low - reach) | (values > high + reach)]):
        own = present & (states == state) & ~strays
        if own.any():
            strays |= own & (np.abs(values - np.median(values[own])) > reach)
    if strays.any():
        row = int(strays.argmax())
        notice = "%s: %g is far outside the column's range; not learning from it (%d such cells)"
        logger.warning(notice, columns.place(column, row), values[row], strays.sum())
    return strays


def _by_hypothesis(names: list[str], hypotheses: list[str]) -> list[str]:
    """A classifier's columns in the order of the hypotheses, going by how their names end."""
    ordered = {h: name for each in by_stem(names, hypotheses).values() for h, name in each.items()}
    if not ordered and len(names) == len(hypotheses):
        folded = {fold(name): name for name in names}
        for stem in (fold(names[0]).removesuffix(fold(h)) for h in hypotheses):
            if all(stem + fold(h) in folded for h in hypotheses):  # as in pfire and pcalm
                return [folded[stem + fold(h)] for h in hypotheses]
        logger.warning("taking %s as the scores of %s", listing(names), listing(hypotheses))
        return names
    if not len(names) == len(ordered) == len(hypotheses):
        raise InputError(
            f"scores need one column for each of {listing(hypotheses)}, with a name that ends in "
            f"it, but the columns are {listing(names)}"
        )
    return [ordered[hypothesis] for hypothesis in hypotheses]
