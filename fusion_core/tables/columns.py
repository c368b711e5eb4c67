"""Reading chosen columns into arrays, a chunk of rows at a time."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.errors import InputError, quote
from fusion_core.spans import Span
from fusion_core.tables.layout import Table
from fusion_core.tables.numbers import NumberReader

_CHUNK_ROWS = 500


@dataclass(frozen=True)
class Text:
    """A column of text, as its distinct spellings and each row's index among them."""

    spellings: list[str]
    indices: Ints


@dataclass(frozen=True)
class Columns:
    lines: Ints
    """The line of the file that each row came from."""
    numbers: dict[str, Floats]
    texts: dict[str, Text]

    def place(self, column: str, row: int) -> str:
        return _place(self.lines, column, row)


def read_columns(
    table: Table,
    rows: Span,
    *,
    numbers: Iterable[str],
    texts: Iterable[str],
    keep_gaps: bool = False,
) -> Columns:
    number_chunks: dict[str, list[Floats]] = {name: [] for name in numbers}
    text_chunks: dict[str, list[Ints]] = {name: [] for name in texts}
    positions = {name: table.position(name) for name in [*number_chunks, *text_chunks]}
    spellings: dict[str, dict[str, int]] = {name: {} for name in text_chunks}
    line_chunks = []
    reader = NumberReader(table.separator)

    remaining = islice(table.rows(keep_gaps=keep_gaps), rows.last)
    total = sum(1 for _ in islice(remaining, rows.first - 1))
    while chunk := list(islice(remaining, _CHUNK_ROWS)):
        total += len(chunk)
        lines = np.array([line for line, _ in chunk])
        line_chunks.append(lines)
        cells = list(zip(*(row for _, row in chunk), strict=False))
        for name, chunks in number_chunks.items():
            chunks.append(reader.read(cells[positions[name]], partial(_place, lines, name)))
        for name, seen in spellings.items():
            indices = [seen.setdefault(cell, len(seen)) for cell in cells[positions[name]]]
            text_chunks[name].append(np.array(indices))

    if total == 0:
        raise InputError("there are no rows below the header")
    if total < (needed := rows.last or rows.first):
        raise InputError(f"there is no row {needed:,}; the data has {total:,} rows")
    reader.check()
    return Columns(
        np.concatenate(line_chunks),
        {name: np.concatenate(number_chunks.pop(name)) for name in list(number_chunks)},
        {n: Text(list(spellings[n]), np.concatenate(c)) for n, c in text_chunks.items()},
    )


def _place(lines: Ints, column: str, row: int) -> str:
    return f"line {lines[row]:,}, column {quote(column)}"
