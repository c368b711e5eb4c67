"""The training rows of a CSV: the hypotheses, each row's state and each agent's observations."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fusion_core import tables
from fusion_core.arrays import Floats, Ints
from fusion_core.errors import InputError, listing, located, quote
from fusion_core.models import Categorical, Gaussian, Model, Poisson, Scores
from fusion_core.rules import UNKNOWN
from fusion_core.scenario.names import fold
from fusion_core.scenario.schema import MAX_HYPOTHESES
from fusion_core.tables.numbers import EMPTY

logger = logging.getLogger("fleetfuse")

_MAX_CATEGORIES = 1000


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
    rows: tables.RowRange,
) -> Training:
    expected = [label, *(pattern for each in patterns.values() for pattern in each)]
    with tables.open_table(path, expected) as table:
        label = table.names[table.position(label)]
        chosen = {}
        for name, each in patterns.items():
            with located(f"agent {quote(name)}"):
                chosen[name] = _choose_columns(table, each, label, kinds[name])
        numbers = [c for name in chosen if kinds[name] != "categorical" for c in chosen[name]]
        texts = [c for name in chosen if kinds[name] == "categorical" for c in chosen[name]]
        columns = tables.read_columns(table, rows, numbers=numbers, texts=[label, *texts])

        hypotheses = _distinct(columns, label, most=MAX_HYPOTHESES)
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


def _distinct(columns: tables.Columns, column: str, *, most: int) -> list[str]:
    """The values of a text column, each in its commonest spelling, in a natural order."""
    text = columns.texts[column]
    spelt: dict[str, str] = {}
    for index in np.argsort(-np.bincount(text.indices), kind="stable"):
        spelling = text.spellings[index].strip()
        key = fold(spelling)
        if key not in EMPTY:
            spelt.setdefault(key, key if re.fullmatch(r"-?\d+", key) else spelling)
    if not 2 <= len(spelt) <= most:
        values = f" ({listing(spelt.values(), most=3)})" if spelt else ""
        raise InputError(
            f"column {quote(column)} must hold 2 to {most:,} different values in the training "
            f"rows, but it holds {len(spelt):,}{values}"
        )

    def natural(key: str) -> list[str]:
        return [part.zfill(30) if part.isdigit() else part for part in re.split(r"(\d+)", key)]

    return [spelt[key] for key in sorted(spelt, key=natural)]


def _check_labels(columns: tables.Columns, label: str, hypotheses: list[str], states: Ints) -> None:
    for state, count in enumerate(np.bincount(states[states != UNKNOWN])):
        if count == 1:
            place = columns.place(label, int((states == state).argmax()))
            raise InputError(
                f"{place}: this is the only row labelled {quote(hypotheses[state])}, and a model "
                "needs two; correct the label, or leave the row out"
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
        template = Categorical((), tuple(_distinct(columns, names[0], most=_MAX_CATEGORIES)))
    elif kind == "poisson":
        template = Poisson(())
    elif kind == "gaussian":
        template = Gaussian(())
    else:
        template = Scores(input="logits" if kind == "logits" else "probabilities")
        names = _by_hypothesis(names, hypotheses)
    observations = tables.observations(columns, names, template)
    empty = np.isnan(observations[states != UNKNOWN]).all(axis=0)
    if empty.all():
        raise InputError(f"{listing(names)} has no value in any labelled training row")
    for column in np.array(names)[empty]:
        logger.warning("column %s is empty in the training rows, so it says nothing", quote(column))
    return Sensor(name, names, template, observations)


def _by_hypothesis(names: list[str], hypotheses: list[str]) -> list[str]:
    """A classifier's columns in the order of the hypotheses, going by how their names end."""
    ordered: dict[str, str] = {}
    for name in names:
        endings = [h for h in hypotheses if re.search(rf"{re.escape(fold(h))}\W*$", fold(name))]
        if endings:
            ordered[max(endings, key=len)] = name
    if not len(names) == len(ordered) == len(hypotheses):
        raise InputError(
            f"scores need one column for each of {listing(hypotheses)}, with a name that ends in "
            f"it, but the columns are {listing(names)}"
        )
    return [ordered[hypothesis] for hypothesis in hypotheses]
