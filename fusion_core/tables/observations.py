"""From columns to what the fleet works with: a model's observations, and the states of labels."""

import logging
from collections.abc import Sequence

import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.errors import InputError
from fusion_core.models import Categorical, Model
from fusion_core.rules import UNKNOWN
from fusion_core.scenario.names import Names, fold
from fusion_core.tables.columns import Columns
from fusion_core.tables.numbers import EMPTY

logger = logging.getLogger("fleetfuse")


def labels(columns: Columns, column: str, hypotheses: Sequence[str]) -> Ints:
    """Each row's true state, or UNKNOWN."""
    states = _codes(columns, column, "hypotheses", hypotheses)
    if (missing := np.flatnonzero(states == UNKNOWN)).size:
        logger.warning(
            "rows without a label: %d of %d, the first at %s",
            len(missing),
            len(states),
            columns.place(column, missing[0]),
        )
    return states


def _codes(columns: Columns, column: str, what: str, names: Sequence[str]) -> Ints:
    """Each cell's index among `names`, or UNKNOWN where the cell is empty."""
    text = columns.texts[column]
    lookup = Names(what, names)
    empty = EMPTY - set(map(fold, names))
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
        categories = _codes(columns, names[0], "categories", model.names)
        return np.where(categories == UNKNOWN, np.nan, categories)[:, None]
    values = np.column_stack([columns.numbers[name] for name in names])
    wrong, expected = model.rejects(values)
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        place = columns.place(names[column], row)
        raise InputError(f"{place}: {values[row, column]:g} is not {expected}")
    return values
