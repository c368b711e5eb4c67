"""From columns to what the fleet works with: a model's observations, and the states of labels."""

import logging
import re
from collections.abc import Sequence

import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.errors import InputError, listing, located, quote
from fusion_core.models import Categorical, Model
from fusion_core.rules import UNKNOWN
from fusion_core.scenario.names import Names, fold, natural_key
from fusion_core.tables.columns import Columns
from fusion_core.tables.numbers import EMPTY
from fusion_core.tables.spellings import Text

logger = logging.getLogger("fleetfuse")

_STRANGE = UNKNOWN - 1  # in place of the index of a name that is not known


def distinct(columns: Columns, column: str, *, least: int = 2, most: int) -> list[str]:
    """The values of a text column, each in its commonest spelling, in a natural order."""
    text = columns.texts[column]
    spelt: dict[str, str] = {}
    for index in np.argsort(-np.bincount(text.indices), kind="stable"):
        spelling = text.spellings[index].strip()
        key = fold(spelling)
        if key not in EMPTY:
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
    found = _coded(columns.texts[column], names)
    if (found == _STRANGE).any():
        _refuse_stranger(columns, column, what, names, found)
    return found


def observations(columns: Columns, names: Sequence[str], model: Model) -> Floats:
    """The model's observations, (rows, columns), with NaN where a cell is empty."""
    if isinstance(model, Categorical):
        return _categories(columns, names[0], model)[:, None]
    chosen = [columns.numbers[name] for name in names]
    values = chosen[0][:, None] if len(chosen) == 1 else np.column_stack(chosen)
    wrong, expected = model.rejects(values)
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        place = columns.place(names[column], row)
        raise InputError(f"{place}: {values[row, column]:g} is not {expected}")
    return values


def _categories(columns: Columns, column: str, model: Categorical) -> Floats:
    """A category that the model does not know says nothing, but a column of only such is wrong."""
    found = _coded(columns.texts[column], model.names)
    if (strange := np.flatnonzero(found == _STRANGE)).size:
        text = columns.texts[column]
        if found.max() < 0:
            _refuse_stranger(columns, column, "categories", model.names, found)
        logger.warning(
            "%s: the model knows no category %s; such cells count as empty (%s of %s)",
            columns.place(column, strange[0]),
            listing((text.spellings[index] for index in np.unique(text.indices[strange])), most=3),
            f"{len(strange):,}",
            f"{len(found):,}",
        )
    return np.where(found < 0, np.nan, found)


def _coded(text: Text, names: Sequence[str]) -> Ints:
    known = dict.fromkeys(EMPTY, UNKNOWN) | {fold(name): n for n, name in enumerate(names)}
    return np.array([known.get(fold(each), _STRANGE) for each in text.spellings])[text.indices]


def _refuse_stranger(
    columns: Columns, column: str, what: str, names: Sequence[str], found: Ints
) -> None:
    text, row = columns.texts[column], int((found == _STRANGE).argmax())
    with located(columns.place(column, row)):
        Names(what, names).index(text.spellings[text.indices[row]])
