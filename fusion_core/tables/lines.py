"""A file's lines, to be looked at many at a time without making a string of each."""

import io
from collections.abc import Iterator
from typing import TextIO

import numpy as np

_BLOCK_CHARACTERS = 2**16
_STEP_LINES = 100


class Lines:
    def __init__(self, file: TextIO) -> None:
        self.number = 1
        """Of the next line. Set it to pass lines that were seen, or to return to held ones."""
        self._file = file
        self._held = b""
        self._bounds = np.zeros(1, np.int64)  # of the lines in `_held`
        self._first_held = 1

    def peek(self, count: int) -> bytes:
        """The next lines in UTF-8. At the end of the file there are fewer."""
        at = self.number - self._first_held
        if (lacking := at + count + 1 - len(self._bounds)) > 0:
            self._hold(lacking)
        bounds = self._bounds[at : at + count + 1]
        return self._held[bounds[0] : bounds[-1]]

    def __iter__(self) -> Iterator[str]:
        while text := self.peek(_STEP_LINES):
            for line in io.StringIO(text.decode()):
                self.number += 1
                yield line

    def release(self) -> None:
        """Stop holding the lines before the next."""
        kept = self._bounds[self.number - self._first_held :]
        self._held, self._bounds = self._held[kept[0] :], kept - kept[0]
        self._first_held = self.number

    def _hold(self, lacking: int) -> None:
        blocks, bounds = [self._held], [self._bounds]
        # Doubling keeps a long stretch without a release from taking quadratic time.
        size = max(_BLOCK_CHARACTERS, len(self._held))
        while lacking > 0 and (text := self._file.read(size)):
            blocks.append((text + self._file.readline()).encode())
            is_end = np.frombuffer(blocks[-1], np.uint8) == ord("\n")
            is_end[-1] = True
            bounds.append(np.flatnonzero(is_end) + (bounds[-1][-1] + 1))
            lacking -= len(bounds[-1])
        self._held, self._bounds = b"".join(blocks), np.concatenate(bounds)
