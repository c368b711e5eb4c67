"""From a CSV, or from columns in memory, to a dataset.

A cell is first only looked up among the spellings seen so far. All that follows (matching
spellings, reading numbers, binning, finding faults) is done once for each distinct spelling of a
column, which is what makes a table of hundreds of columns quick.
"""

import logging
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causal_parties.dataset import Codes, Dataset, is_number, plain_label
from fusion_core.arrays import Floats, Ints
from fusion_core.errors import InputError, quote, suggest
from fusion_core.rules import UNKNOWN
from fusion_core.tables import Columns, Table, codes, distinct, open_table
from fusion_core.tables.columns import Text
from fusion_core.tables.layout import Row
from fusion_core.tables.numbers import NumberReader

logger = logging.getLogger("fleetfuse")

MAX_VALUES = 1_000
MAX_UNLISTED_VALUES = 100  # more than this is taken for a measurement or an id
_STRAY_SHARE = 0.05  # fewer words than this in a column of numbers are taken for slips
_MAX_ROWS = 1e15  # as the sum of the weights
_CHUNK_CELLS = 30_000

Indices = NDArray[np.integer[Any]]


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


@dataclass(frozen=True)
class _Cells:
    lines: Ints
    numbers: dict[str, Floats]
    texts: dict[str, tuple[Sequence[str], Indices]]
    """Spellings, not all of which need occur, and each row's index among them."""

    def place(self, column: str, row: int) -> str:
        return Columns(self.lines, {}, {}).place(column, row)


def read_csv(path: Path, coding: Coding) -> Dataset:
    with open_table(path, coding.columns) as table:
        positions = {name: table.position(name) for name in coding.columns}
        rows = table.rows()
        if (first := next(rows, None)) is None:
            raise InputError("there are no rows below the header")
        if (matrix := _whole_numbers(path, table, first[0])) is not None:
            with suppress(InputError):  # only the reading below can name a fault's line
                columns = {name: matrix[position] for name, position in positions.items()}
                return read_arrays(columns, coding)
        return _dataset(_read_cells(table, chain([first], rows), coding), coding, path)


def read_arrays(columns: Mapping[str, Any], coding: Coding) -> Dataset:
    """`columns` maps each name to a sequence, as a dict or a data frame does."""
    arrays = {}
    for name in coding.columns:
        if name not in columns:
            raise InputError(
                f"there is no column {quote(name)}; {suggest(name, map(str, columns))}"
            )
        arrays[name] = np.asarray(columns[name])
    first = next(iter(arrays.values()))
    if first.ndim != 1 or not first.size or any(a.shape != first.shape for a in arrays.values()):
        raise InputError("the columns must be flat, not empty, and equally long")
    cells = _Cells(np.arange(1, len(first) + 1), {}, {})
    for name in coding.numeric:
        try:
            cells.numbers[name] = arrays[name].astype(float)
        except (TypeError, ValueError):
            raise InputError(f"column {quote(name)} must hold numbers") from None
    for name in coding.discrete:
        array = arrays[name]
        if array.dtype.kind in "iu" and array.min() >= 0 and array.max() < MAX_VALUES:
            cells.texts[name] = (
                [str(n) for n in range(int(array.max()) + 1)],
                array.astype(np.uint16),
            )
        else:
            if array.dtype == object:
                array = np.array(["" if cell is None else str(cell) for cell in array])
            found, indices = np.unique(array, return_inverse=True)
            cells.texts[name] = [str(value) for value in found], indices
    return _dataset(cells, coding, "data")


def _whole_numbers(path: Path, table: Table, first_line: int) -> Codes | None:
    """(columns, rows), if all cells are small whole numbers. NumPy reads those much faster."""
    if not path.is_file():  # a pipe cannot be read again
        return None
    try:
        # Before NumPy 2.3, cutting 1.5 down to 1 is only a warning.
        with warnings.catch_warnings(action="error"):
            matrix = np.loadtxt(
                path.resolve(),
                np.uint16,
                comments=None,
                delimiter=table.separator,
                skiprows=first_line - 1,
                ndmin=2,
                encoding="utf-8-sig",
            )
    except (ValueError, Warning):
        return None
    if matrix.shape[1] != len(table.names):
        return None
    # In blocks, which stay in the cache.
    return np.hstack([matrix[at : at + 1024].T.copy() for at in range(0, len(matrix), 1024)])


def _read_cells(table: Table, rows: Iterator[Row], coding: Coding) -> _Cells:
    # Two spare items, since a getter of fewer would not give a tuple.
    pick = itemgetter(*map(table.position, coding.discrete), 0, 0)
    # Each spelling stands for one character, since joining those is Python's quickest way from
    # many objects to an array.
    characters: dict[str, str] = {}
    line_chunks, text_chunks = [], []
    number_chunks: dict[str, list[Floats]] = {name: [] for name in coding.numeric}
    reader = NumberReader(table.separator)
    while chunk := list(islice(rows, max(10, _CHUNK_CELLS // len(table.names)))):
        lines, fields = zip(*chunk, strict=True)
        line_chunks.append(np.array(lines))
        for name, chunks in number_chunks.items():
            place = partial(Columns(line_chunks[-1], {}, {}).place, name)
            chunks.append(reader.read([*map(itemgetter(table.position(name)), fields)], place))
        indices = _look_up([pick(row)[:-2] for row in fields], characters)
        text_chunks.append(indices.reshape(len(chunk), len(coding.discrete)).T.copy())
    reader.check()
    spellings, by_column = list(characters), np.hstack(text_chunks)
    return _Cells(
        np.concatenate(line_chunks),
        {name: np.concatenate(chunks) for name, chunks in number_chunks.items()},
        {name: (spellings, row) for name, row in zip(coding.discrete, by_column, strict=True)},
    )


def _look_up(rows: Sequence[Sequence[str]], characters: dict[str, str]) -> Codes:
    try:
        text = "".join(["".join(itemgetter(*row)(characters)) for row in rows if row])
    except KeyError:
        for cell in chain.from_iterable(rows):
            if len(characters) > sys.maxunicode:
                raise InputError(
                    "the columns hold over a million different values; "
                    "give each measurement edges under [bins]"
                ) from None
            characters.setdefault(cell, chr(len(characters)))
        return _look_up(rows, characters)
    if len(characters) <= 256:
        return np.frombuffer(text.encode("latin-1"), np.uint8)
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def _dataset(cells: _Cells, coding: Coding, source: object) -> Dataset:
    labels: dict[str, Sequence[str]] = {}
    coded: dict[str, Codes] = {}
    complete = np.ones(len(cells.lines), bool)
    for name in coding.variables:
        if name in coding.edges:
            labels[name] = coding.labels[name]
            bins = np.searchsorted(coding.edges[name], cells.numbers[name], "right")
            coded[name] = np.where(np.isnan(cells.numbers[name]), MAX_VALUES, bins).astype(
                np.uint16
            )
        else:
            labels[name], coded[name] = _numbered(cells, name, coding.labels.get(name))
        if (empty := coded[name] == MAX_VALUES).any():
            if not coding.drop_missing:
                raise InputError(
                    f"{cells.place(name, int(empty.argmax()))}: the value is missing; fill it in, "
                    'or if values are missing by pure chance, set missing = "drop"'
                )
            complete &= ~empty
    weights = None if coding.weight is None else _weights(cells, coding.weight)[complete]
    if not complete.any() or (weights is not None and not weights.any()):
        raise InputError("no row is complete and has a weight above 0")
    if dropped := int((~complete).sum()):
        logger.warning(
            "%s: dropped %d of %d rows for a missing value", source, dropped, len(complete)
        )
        coded = {name: column[complete] for name, column in coded.items()}
    return Dataset(labels, coded, weights, int(complete.sum()))


def _numbered(
    cells: _Cells, name: str, labels: Sequence[str] | None
) -> tuple[Sequence[str], Codes]:
    """A column's labels, and each row's index among them, or MAX_VALUES where it has none."""
    spellings, indices = cells.texts[name]
    counts = np.bincount(indices)
    used = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    too_many = InputError(
        f"column {quote(name)} holds {len(used):,} different values; give a measurement edges "
        f"under [bins], or list up to {MAX_VALUES:,} values under [values]"
    )
    if len(used) > 10 * MAX_VALUES:
        raise too_many
    _check_numbers(name, [spellings[index].strip() for index in used])
    # One row for each spelling: the first that has it.
    lines = cells.lines[[(indices == index).argmax() for index in used]]
    text = Text([plain_label(spellings[index]) for index in used], np.arange(len(used)))
    column = Columns(lines, {}, {name: text})
    listed = labels is not None
    if labels is None:
        labels = distinct(column, name, least=1, most=10 * MAX_VALUES)
        if len(labels) > MAX_UNLISTED_VALUES:
            raise too_many
    found = codes(column, name, "listed values", labels)
    words = (found != UNKNOWN) & ~np.array([*map(is_number, text.spellings)])
    if (
        not listed
        and 0 < counts[used[words]].sum() < _STRAY_SHARE * counts[used[found != UNKNOWN]].sum()
    ):
        row = int(words.argmax())
        raise InputError(
            f"{column.place(name, row)}: {quote(text.spellings[row])} stands among numbers; "
            "correct it, or list all the column's values under [values]"
        )
    numbers = np.zeros(len(counts), np.uint16)
    numbers[used] = np.where(found == UNKNOWN, MAX_VALUES, found)
    if indices.dtype == numbers.dtype and (numbers == np.arange(len(numbers))).all():
        return labels, indices.view(np.uint16)
    return labels, numbers.take(indices)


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


def _weights(cells: _Cells, name: str) -> Floats:
    weights = cells.numbers[name]
    if (wrong := ~((weights >= 0) & (weights <= _MAX_ROWS))).any():
        place = cells.place(name, int(wrong.argmax()))
        raise InputError(f"{place}: a weight is a count of rows, from 0 to {_MAX_ROWS:g}")
    return weights
