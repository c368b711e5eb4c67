"""Numbering the spellings in columns of text, in the order in which they first occur.

A dict for each column decides. Since most columns repeat a few short spellings, a cache stands in
front of the dicts: a hash table of cells' bytes, in which NumPy looks up a whole grid at once.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion_core.arrays import Ints
from fusion_core.tables.chunks import WORD, Chunk, Grid, Words

Indices = NDArray[np.integer[Any]]

_SLOT_BITS = 11  # for one column
_FIRST_ROWS = 30  # fill the cache, so that the rest of the first grid need not all miss it
_MOST_WORDS = 6  # a longer cell always goes to its dict
_MIXERS = np.random.default_rng(0).integers(2**64, size=_MOST_WORDS, dtype=np.uint64) | np.uint64(1)


@dataclass(frozen=True)
class Text:
    """A column of text, as its distinct spellings and each row's index among them."""

    spellings: list[str]
    indices: Indices
    """Of a narrow type, which arithmetic can overflow."""


class TextReader:
    def __init__(self, positions: Mapping[str, int]) -> None:
        self._names = sorted(positions, key=positions.__getitem__)
        self._positions = np.array(sorted(positions.values()), int)
        self._seen: list[dict[str, int]] = [{} for _ in positions]
        self._chunks: list[Indices] = []
        # At a spacing of a power of two, like columns would compete for the processor's cache.
        spacing = 2**_SLOT_BITS + 8
        self._first_slots = np.arange(len(positions)) * spacing
        # A cell's words include the mark that ends it, so none is all zeros, as a free slot is.
        self._words: list[Words] = []
        self._indices = np.zeros(len(positions) * spacing, np.uint32)

    def read(self, chunk: Chunk) -> None:
        if not self._seen:
            return
        if isinstance(chunk, Grid):
            starts, sizes = chunk.places(self._positions)
            if not self._chunks:
                self._look_up(chunk, starts[:_FIRST_ROWS], sizes[:_FIRST_ROWS])
            indices = self._look_up(chunk, starts, sizes).T
        else:
            columns = zip(self._seen, chunk.columns(self._positions), strict=True)
            indices = np.array([[s.setdefault(c, len(s)) for c in cells] for s, cells in columns])
        self._chunks.append(indices.astype(np.min_scalar_type(indices.max())))

    def texts(self) -> dict[str, Text]:
        if not self._seen:
            return {}
        by_column = np.hstack([np.ascontiguousarray(chunk) for chunk in self._chunks])
        return dict(zip(self._names, map(Text, map(list, self._seen), by_column), strict=True))

    def _look_up(self, grid: Grid, starts: Ints, sizes: Ints) -> Indices:
        """All arrays are (rows, columns)."""
        needed = math.ceil(sizes.max() / WORD)
        words = grid.words(starts, sizes, min(needed, _MOST_WORDS))
        self._words += [np.zeros(len(self._indices), np.uint64) for _ in words[len(self._words) :]]
        hashes = words[0] * _MIXERS[0]
        for word, mixer in zip(words[1:], _MIXERS[1:], strict=False):
            hashes += word * mixer
        hashes >>= np.uint64(64 - _SLOT_BITS)
        slots = hashes.view(np.int64)
        slots += self._first_slots

        indices: Indices = self._indices.take(slots, mode="clip")
        unknown = sizes > _MOST_WORDS * WORD
        for word, known in zip(words, self._words, strict=False):
            unknown |= known.take(slots, mode="clip") != word
        if (missed := np.flatnonzero(unknown)).size:
            dicts = map(self._seen.__getitem__, (missed % len(self._seen)).tolist())
            cells = grid.cells(starts.take(missed), sizes.take(missed))
            found = np.array([s.setdefault(c, len(s)) for s, c in zip(dicts, cells, strict=True)])
            indices.put(missed, found)
            self._indices[slots.take(missed)] = found
            for word, known in zip(words, self._words, strict=False):
                known[slots.take(missed)] = word.take(missed)
        return indices
