"""From a table's cells to a dataset: matching spellings, binning, and finding faults.

All of it is done once for each distinct spelling of a column, and not for each cell.
"""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from causal_parties.dataset import Codes, Dataset, is_number, plain_label
from fusion_core.arrays import Floats, Ints
from fusion_core.errors import InputError, quote
from fusion_core.rules import UNKNOWN
from fusion_core.tables import Columns, Text, codes, distinct

logger = logging.getLogger("fleetfuse")

MAX_VALUES = 1_000
MAX_UNLISTED_VALUES = 100  # more than this is taken for a measurement or an id
_MISSING = MAX_VALUES  # no value has this index
_STRAY_SHARE = 0.05  # fewer words than this in a column of numbers are taken for slips
_MAX_ROWS = 1e15  # as the sum of the weights


@dataclass(frozen=True)
class Coding:
    """How a party's columns become variables."""

    variables: Sequence[str]
    labels: Mapping[str, Sequence[str]]
    """Of the variables whose values are stated."""
    edges: Mapping[str, Sequence[float]]
    """Of the variables that are binned. An edge belongs to the bin above it."""
    weight: str | None
    drop_missing: bool

    @property
    def numeric(self) -> list[str]:
        return [*self.edges, *([] if self.weight is None else [self.weight])]

    @property
    def discrete(self) -> list[str]:
        return [variable for variable in self.variables if variable not in self.edges]

    @property
    def columns(self) -> list[str]:
        return [*self.discrete, *self.numeric]


def encode(columns: Columns, coding: Coding, source: object) -> Dataset:
    labels: dict[str, Sequence[str]] = {}
    coded: dict[str, Codes] = {}
    complete = np.ones(len(columns.lines), bool)
    for name in coding.variables:
        if name in coding.edges:
            labels[name] = coding.labels[name]
            bins = np.searchsorted(coding.edges[name], columns.numbers[name], "right")
            bins[np.isnan(columns.numbers[name])] = _MISSING
            coded[name] = bins.astype(np.uint16)
        else:
            labels[name], coded[name] = _numbered(columns, name, coding.labels.get(name))
        if (empty := coded[name] == _MISSING).any():
            if not coding.drop_missing:
                place = columns.place(name, int(empty.argmax()))
                raise InputError(
                    f"{place}: the value is missing; fill it in, "
                    'or if values are missing by pure chance, set missing = "drop"'
                )
            complete &= ~empty
    weights = None if coding.weight is None else _weights(columns, coding.weight)[complete]
    if not complete.any() or (weights is not None and not weights.any()):
        raise InputError("no row is complete and has a weight above 0")
    if weights is not None and _look_like_shares(weights):
        logger.warning(
            "%s: the weights sum to %.4g, and the intervals take that for the number of rows; "
            "if they are shares, scale them to sum to the rows that were observed",
            *(source, weights.sum()),
        )
    if dropped := int((~complete).sum()):
        logger.warning(
            "%s: dropped %d of %d rows for a missing value", source, dropped, len(complete)
        )
        coded = {name: column[complete] for name, column in coded.items()}
    return Dataset(labels, coded, weights, int(complete.sum()))


def _numbered(
    columns: Columns, name: str, labels: Sequence[str] | None
) -> tuple[Sequence[str], Codes]:
    """A column's labels, and each row's index among them, or _MISSING."""
    spellings, indices = columns.texts[name].spellings, columns.texts[name].indices
    if len(spellings) > 10 * MAX_VALUES:
        raise _too_many(name, len(spellings))
    masks = (indices == index for index in range(len(spellings)))
    counts, firsts = np.array([(np.count_nonzero(mask), mask.argmax()) for mask in masks]).T
    used = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    _check_numbers(name, [spellings[index].strip() for index in used])
    # One row for each spelling: the first that has it.
    text = Text([plain_label(spellings[index]) for index in used], np.arange(len(used)))
    column = Columns(columns.lines[firsts[used]], {}, {name: text})
    _check_controls(column, name)
    if labels is None:
        labels = distinct(column, name, least=0, most=10 * MAX_VALUES)
        if len(labels) > MAX_UNLISTED_VALUES:
            raise _too_many(name, len(used))
        _check_strays(column, name, labels, counts[used])
    found = codes(column, name, "listed values", labels)
    numbers = np.zeros(len(counts), np.uint16)
    numbers[used] = np.where(found == UNKNOWN, _MISSING, found)
    return labels, numbers.take(indices, mode="clip")


def _too_many(name: str, count: int) -> InputError:
    return InputError(
        f"column {quote(name)} holds {count:,} different values; give a measurement edges "
        f"under [bins], or list up to {MAX_VALUES:,} values under [values]"
    )


def _check_controls(column: Columns, name: str) -> None:
    """A label can end up on another party's terminal."""
    for row, spelling in enumerate(column.texts[name].spellings):
        if re.search(r"[\0-\x1f\x7f-\x9f]", spelling.strip()):
            place = column.place(name, row)
            raise InputError(f"{place}: {quote(spelling)} holds a control character; remove it")


def _check_strays(column: Columns, name: str, labels: Sequence[str], rows: Ints) -> None:
    """A spreadsheet's "#DIV/0!" must not pass for a value. `rows` counts each spelling."""
    spellings = column.texts[name].spellings
    present = codes(column, name, "values", labels) != UNKNOWN
    words = present & ~np.array([*map(is_number, spellings)])
    if 0 < rows[words].sum() < _STRAY_SHARE * rows[present].sum():
        first = int(words.argmax())
        raise InputError(
            f"{column.place(name, first)}: {quote(spellings[first])} stands among numbers; "
            "correct it, or list all the column's values under [values]"
        )


def _check_numbers(name: str, spellings: Sequence[str]) -> None:
    """1 and 1.0 are one value. Versions 1.1 and 1.10 are not, and nor are 1 and 1,000."""
    seen: dict[str, str] = {}
    for spelling in spellings:
        label = plain_label(spelling)
        other = seen.setdefault(label, spelling)
        doubtful = is_number(label) and ("." in label or ",000" in other + spelling)
        if doubtful and len(other) != len(spelling):
            raise InputError(
                f"column {quote(name)} holds {quote(other)} and {quote(spelling)}, which may be "
                "one value or two; spell them alike, or put a letter before each"
            )


def _look_like_shares(weights: Floats) -> bool:
    """Fractions that sum to 1 or to 100, give or take their rounding."""
    return bool(np.isclose(weights.sum(), [1, 100], rtol=0.02).any() and (weights % 1).any())


def _weights(columns: Columns, name: str) -> Floats:
    weights = columns.numbers[name]
    if (wrong := ~((weights >= 0) & (weights <= _MAX_ROWS))).any():
        place = columns.place(name, int(wrong.argmax()))
        raise InputError(f"{place}: a weight is a count of rows, from 0 to {_MAX_ROWS:g}")
    return weights
