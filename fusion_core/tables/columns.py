"""Reading chosen columns into arrays, a chunk of rows at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import repeat

import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.errors import InputError, quote
from fusion_core.spans import Span
from fusion_core.tables.layout import Table
from fusion_core.tables.numbers import NumberReader
from fusion_core.tables.spellings import Text, TextReader

_CHUNK_ROWS = 500
_CHUNK_CELLS = 30_000  # a narrow table takes more rows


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
    scores: Iterable[str] = (),
    keep_gaps: bool = False,
    most: int | None = None,
) -> Columns:
    """The `rows`, or the first `most` of them. `scores` are the `numbers` from a classifier."""
    # A bytearray grows in place, whereas joining chunks would take the memory twice.
    values = {name: bytearray() for name in numbers}
    number_positions = {name: table.position(name) for name in values}
    number_reader = NumberReader(table.separator)
    text_reader = TextReader({name: table.position(name) for name in texts})
    line_chunks = []

    size = max(_CHUNK_ROWS, _CHUNK_CELLS // len(table.names))
    scores, last = set(scores), rows.last  # the row that must exist
    if most is not None and (last is None or last - rows.first >= most):
        rows, last = Span(rows.first, rows.first + most - 1), None
    total = 0
    for chunk in table.chunks(_sizes(rows, size), keep_gaps=keep_gaps):
        lines = chunk.lines
        total += len(lines)
        if total < rows.first:
            continue
        line_chunks.append(lines)
        for name, position in number_positions.items():
            text, place = chunk.column_text(position), partial(_place, lines, name)
            values[name] += number_reader.read(text, place, scores=name in scores).tobytes()
        text_reader.read(chunk)

    if total == 0:
        raise InputError("there are no rows below the header")
    if total < (needed := last or rows.first):
        raise InputError(f"there is no row {needed:,}; the data has {total:,} rows")
    number_reader.check()
    return Columns(
        np.concatenate(line_chunks),
        {name: np.frombuffer(column) for name, column in values.items()},
        text_reader.texts(),
    )


def _sizes(rows: Span, most: int) -> Iterator[int]:
    """Of chunks that break where the span starts, and stop where it ends."""

    def pieces(count: int) -> Iterator[int]:
        return (min(most, count - done) for done in range(0, count, most))

    yield from pieces(rows.first - 1)
    yield from repeat(most) if rows.last is None else pieces(rows.last - rows.first + 1)


def _place(lines: Ints, column: str, row: int) -> str:
    return f"line {lines[row]:,}, column {quote(column)}"
