"""From columns to what the fleet works with: a model's observations, and the states of labels."""

import logging
import re
from collections.abc import Sequence

import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.errors import InputError, listing, quote
from fusion_core.models import Categorical, Model
from fusion_core.rules import UNKNOWN
from fusion_core.scenario.names import Names, fold, natural_key
from fusion_core.tables.columns import Columns
from fusion_core.tables.numbers import EMPTY

logger = logging.getLogger("fleetfuse")

_NO_NAME = EMPTY | {"n/a", "#n/a"}


def distinct(columns: Columns, column: str, *, least: int = 2, most: int) -> list[str]:
    """The values of a text column, each in its commonest spelling, in a natural order."""
    text = columns.texts[column]
    spelt: dict[str, str] = {}
    for index in np.argsort(-np.bincount(text.indices), kind="stable"):
        spelling = text.spellings[index].strip()
        key = fold(spelling)
        if key not in _NO_NAME:
            spelt.setdefault(key, key if re.fullmatch(r"-?\d+", key) else spelling)
    if not least <= len(spelt) <= most:
        values = f" ({listing(spelt.values(), most=3)})" if spelt else ""
        raise InputError(
            f"column {quote(column)} must hold {least} to {most:,} different values in these "
            f"rows, but it holds {len(spelt):,}{values}"
        )
    return [spelt[key] for key in sorted(spelt, key=natural_key)]


def labels(columns: Columns, column: str, hypotheses: Sequence[str]) -> Ints:
    """Each row's true state, or UNKNOWN."""
    states = codes(columns, column, "hypotheses", hypotheses)
    if (missing := np.flatnonzero(states == UNKNOWN)).size:
        logger.warning(
            "rows without a label: %d of %d, the first at %s",
            len(missing),
            len(states),
            columns.place(column, missing[0]),
        )
    return states


def codes(columns: Columns, column: str, what: str, names: Sequence[str]) -> Ints:
    """Each cell's index among `names`, or UNKNOWN where the cell is empty."""
    text = columns.texts[column]
    lookup = Names(what, names)
    empty = _NO_NAME - set(map(fold, names))
    found = []
    for index, spelling in enumerate(text.spellings):
        try:
            found.append(UNKNOWN if fold(spelling) in empty else lookup.index(spelling))
        except InputError as error:
            row = int((text.indices == index).argmax())
            raise InputError(f"{columns.place(column, row)}: {error}") from None
    return np.array(found)[text.indices]


def observations(columns: Columns, names: Sequence[str], model: Model) -> Floats:
    """The model's observations, (rows, columns), with NaN where a cell is empty."""
    if isinstance(model, Categorical):
        categories = codes(columns, names[0], "categories", model.names)
        return np.where(categories == UNKNOWN, np.nan, categories)[:, None]
    values = np.column_stack([columns.numbers[name] for name in names])
    wrong, expected = model.rejects(values)
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        place = columns.place(names[column], row)
        raise InputError(f"{place}: {values[row, column]:g} is not {expected}")
    return values
