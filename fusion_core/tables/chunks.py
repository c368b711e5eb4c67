"""A chunk of a table's rows, in one of two forms that hold the same cells.

Most chunks are a `Grid`: each line is one whole row, so NumPy finds all cells at once, and only
those that are asked for become strings. Any other, and so any with a fault in its layout, goes
through the csv module and is `Parsed`.
"""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fusion_core.arrays import Ints

Row = tuple[int, list[str]]
"""A line number, and the cells."""
Words = NDArray[np.uint64]

WORD = 8
"""Bytes."""
_LOW_BYTES = np.array([256**count - 1 for count in range(WORD + 1)], np.uint64)
_NEWLINE, _SPACE, _QUOTE = b'\n "'


@dataclass(frozen=True)
class Parsed:
    rows: list[Row]

    @property
    def lines(self) -> Ints:
        return np.array([line for line, _ in self.rows])

    def columns(self, positions: Ints) -> list[list[str]]:
        return [[cells[position] for _, cells in self.rows] for position in positions.tolist()]

    def column_text(self, position: int) -> str:
        """A line for each cell."""
        return "".join([cells[position].replace("\n", " ") + "\n" for _, cells in self.rows])


@dataclass(frozen=True)
class Grid:
    lines: Ints
    data: NDArray[np.uint8]
    """The lines in UTF-8, and a word of padding."""
    starts: Ints
    """Of each cell in `data`, (rows, fields)."""
    sizes: Ints
    """In bytes, with the separator or the newline that ends the cell."""

    @classmethod
    def of(cls, text: bytes, first: int, separator: str, widths: range) -> Self | None:
        """None unless these lines, from number `first` on, are rows of one of the `widths`."""
        text += (b"" if text.endswith(b"\n") else b"\n") + bytes(WORD)
        width = text.count(ord(separator), 0, text.index(_NEWLINE)) + 1
        if width not in widths or separator == " ":  # a run of spaces is one separator
            return None
        data = np.frombuffer(text, np.uint8)
        is_newline = data == _NEWLINE
        rows = np.count_nonzero(is_newline)
        is_bound = np.empty(len(data) + 1, bool)
        is_bound[0] = True
        np.logical_or(data == ord(separator), is_newline, out=is_bound[1:])
        bounds = np.flatnonzero(is_bound)
        if len(bounds) != rows * width + 1:
            return None
        starts, sizes = bounds[:-1].reshape(-1, width), np.diff(bounds).reshape(-1, width)
        grid = cls(np.arange(first, first + rows), data, starts, sizes)
        plain = (
            is_newline[bounds[width::width] - 1].all()
            and sizes.max() <= csv.field_size_limit()
            and (_QUOTE not in text or grid._quotes_only_wrap())
            and not grid._has_empty_row(text, separator)
        )
        return grid if plain else None

    def column_text(self, position: int) -> str:
        """A line for each cell."""
        return self._text(self.starts[:, position], self.sizes[:, position])

    def places(self, positions: Ints) -> tuple[Ints, Ints]:
        """The `starts` and `sizes` of these fields."""
        if np.array_equal(positions, np.arange(self.starts.shape[1])):
            return self.starts, self.sizes
        return self.starts.take(positions, 1), self.sizes.take(positions, 1)

    def cells(self, starts: Ints, sizes: Ints) -> list[str]:
        """These cells, as the csv module would give them."""
        text = self._text(starts, sizes)
        cells = text.split("\n")[:-1]
        return [cell.lstrip(" ") for cell in cells] if " " in text else cells

    def first_cells(self, initials: bytes) -> list[str]:
        """Those cells of the first field that start with one of these characters."""
        rows = np.flatnonzero(np.isin(self._initials(), list(initials)))
        return self.cells(self.starts[rows, 0], self.sizes[rows, 0]) if len(rows) else []

    def words(self, starts: Ints, sizes: Ints, count: int) -> Sequence[Words]:
        """The first `count` words of each of these cells, filled up with zeros."""
        at_each_byte = np.ndarray(len(self.data) - WORD, "<u8", self.data, strides=(1,)).copy()
        words = []
        for skip in range(0, count * WORD, WORD):
            word = at_each_byte[skip:].take(starts, mode="clip")
            word &= _LOW_BYTES.take(sizes - skip if skip else sizes, mode="clip")
            words.append(word)
        return words

    def _text(self, starts: Ints, sizes: Ints) -> str:
        ends = sizes.cumsum()
        picked = self.data.take(np.repeat(starts + sizes - ends, sizes) + np.arange(ends[-1]))
        picked[ends - 1] = _NEWLINE
        return str(picked.data, "utf-8").replace('"', "")

    def _quotes_only_wrap(self) -> bool:
        """Whether dropping every quotation mark leaves each cell's meaning as it is."""
        opened = self.data.take(self.starts) == _QUOTE
        closed = self.data.take(self.starts + self.sizes - 2) == _QUOTE
        wrapped = opened & closed & (self.sizes > 2) & (self.data[1:].take(self.starts) != _SPACE)
        return bool(2 * np.count_nonzero(wrapped) == np.count_nonzero(self.data == _QUOTE))

    def _initials(self) -> NDArray[np.uint8]:
        """Each row's first byte, after any quotation mark."""
        heads = self.starts[:, 0]
        return np.asarray(self.data.take(heads + (self.data.take(heads) == _QUOTE)))

    def _has_empty_row(self, text: bytes, separator: str) -> bool:
        heads, first = self.starts[:, 0], self._initials()
        doubtful = heads[(first <= _QUOTE) | (first == ord(separator)) | (first > 127)]
        lines = (text[head : text.index(_NEWLINE, head)].decode() for head in doubtful.tolist())
        return not all(line.replace(separator, "").replace('"', "").strip() for line in lines)


Chunk = Grid | Parsed
