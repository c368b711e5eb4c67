"""Reading a party's columns from a CSV, or taking them from memory."""

import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from causal_parties.coding import MAX_VALUES, Cells, Coding, encode
from causal_parties.dataset import Codes, Dataset
from fusion_core.arrays import Floats
from fusion_core.errors import InputError, quote, suggest
from fusion_core.tables import Columns, Table, open_table
from fusion_core.tables.layout import Row
from fusion_core.tables.numbers import NumberReader

_CHUNK_CELLS = 30_000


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
        return encode(_read_cells(table, chain([first], rows), coding), coding, path)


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
    cells = Cells(np.arange(1, len(first) + 1), {}, {})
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
    return encode(cells, coding, "data")


def _whole_numbers(path: Path, table: Table, first_line: int) -> Codes | None:
    """(columns, rows), if all cells are small whole numbers. NumPy reads those much faster."""
    if not path.is_file():  # a pipe cannot be read again
        return None
    matrix = _digits(path, table, first_line)
    try:
        # Before NumPy 2.3, cutting 1.5 down to 1 is only a warning.
        with warnings.catch_warnings(action="error"):
            if matrix is None:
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


def _digits(path: Path, table: Table, first_line: int) -> Codes | None:
    """If each cell is one digit, the text of the rows already is their matrix."""
    if any(len(cell) != 1 for row in table.sample for cell in row):
        return None
    *head, body = path.read_bytes().replace(b"\r\n", b"\n").split(b"\n", first_line - 1)
    gaps = np.frombuffer(f"{table.separator * (len(table.names) - 1)}\n".encode(), np.uint8)
    if not body or len(body) % (2 * len(gaps)) or b"\r" in b"".join(head):
        return None
    text = np.frombuffer(body, np.uint8).reshape(-1, len(gaps), 2)
    digits = text[..., 0] - np.uint8(ord("0"))
    return digits if (text[..., 1] == gaps).all() and digits.max() <= 9 else None


def _read_cells(table: Table, rows: Iterator[Row], coding: Coding) -> Cells:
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
    return Cells(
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
