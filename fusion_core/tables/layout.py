"""Finding a table in a file: its separator, its header and its rows."""

import csv
import logging
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from fusion_core.errors import InputError, located, quote, suggest
from fusion_core.files import open_text
from fusion_core.scenario.names import fold
from fusion_core.tables.chunks import Chunk, Grid, Parsed, Row
from fusion_core.tables.lines import Lines

logger = logging.getLogger("fleetfuse")

_HEAD_ROWS = 100  # the header must be among these
_SAMPLE_CHARACTERS = 8_000
_OTHER_SEPARATORS = ";\t| "
_TOTALS = re.compile(r"\s*((grand )?totals?|sum)\W*", re.IGNORECASE)
_DATED = re.compile(r"\d:\d\d\b|\d,? \d{4}\b")  # as in Jan 4 10:00, and Jan 4, 2027


@contextmanager
def open_table(path: Path, expected: Sequence[str]) -> Iterator["Table"]:
    """Open a CSV whose header holds the `expected` names or patterns.

    Every InputError raised inside the block is given the file's name.
    """
    with open_text(path, most_mib=4096) as file, located(path):
        yield Table(Lines(file), expected)


class Table:
    """An open CSV. Names match in any letter case. Its rows can be read once."""

    def __init__(self, lines: Lines, expected: Sequence[str]) -> None:
        self._lines = lines
        self.separator = _separator(list(islice(lines, _HEAD_ROWS)))
        lines.number = 1
        head = list(islice(self._parse(), _HEAD_ROWS))
        filled = [n for n, (_, cells) in enumerate(head) if not _is_empty(cells)]
        if not filled:
            raise InputError("the file is empty")
        wanted, width = [fold(name) for name in expected[:20]], len(head[filled[-1]][1])
        at = max(filled, key=lambda n: _header_score(head[n][1], wanted, width))
        names = [name.strip() for name in head[at][1]]
        self.sample = [head[n][1] for n in filled if n > at]
        if _has_row_names(len(names), self.sample):
            names.insert(0, "")
        self._may_have_totals = _are_not_names([cells[0].strip() for cells in self.sample[:-1]])
        if self.sample and self._is_totals(self.sample[-1][0]):
            self.sample.pop()
        self._fields = len(names)
        while not names[-1]:
            names.pop()
        self.names = names
        lines.number = head[at][0]
        next(self._parse())  # the header again, which may take several lines
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            if name:
                self._positions.setdefault(fold(name), []).append(position)

    def __contains__(self, name: str) -> bool:
        return fold(name) in self._positions

    def first_of(self, names: Iterable[str]) -> str | None:
        """The first of these names that is a column, as the file spells it."""
        return next((self.spelling(name) for name in names if name in self), None)

    def spelling(self, name: str) -> str:
        """The column's name as the file spells it."""
        return self.names[self.position(name)]

    def position(self, name: str) -> int:
        positions = self._positions.get(fold(name), [])
        if not positions:
            mend = suggest(name, filter(None, self.names))
            raise InputError(f"there is no column {quote(name)}; {mend}")
        if len(positions) > 1:
            raise InputError(f"two columns are called {quote(name)}; rename one")
        return positions[0]

    def match(self, pattern: str) -> list[str]:
        """The column of this name, or else the columns that fit it as a pattern, sorted."""
        fitting = [key for key in sorted(self._positions) if fnmatchcase(key, fold(pattern))]
        keys = [pattern] if pattern in self or not fitting else fitting
        return [self.spelling(key) for key in keys]

    def chunks(self, sizes: Iterable[int], *, keep_gaps: bool = False) -> Iterator[Chunk]:
        """The rows below the header, so many at a time, each with a cell for every name.

        A row of empty cells is spacing, unless `keep_gaps` and a row of data follows it. A row
        of totals is left out.
        """
        widths = range(len(self.names), self._fields + 1)
        in_gap = False  # then `rows` has read ahead, and must go on
        for size in sizes:
            if not in_gap:
                self._lines.release()
                if not (text := self._lines.peek(size)):
                    return
                grid = Grid.of(text, self._lines.number, self.separator, widths)
                if grid and not self._has_totals(grid):
                    self._lines.number += len(grid.lines)
                    yield grid
                    continue
                rows = self._checked(keep_gaps)
            if not (parsed := list(islice(rows, size))):
                return
            in_gap = _is_empty(parsed[-1][1])
            yield Parsed(parsed)

    def _has_totals(self, grid: Grid) -> bool:
        return self._may_have_totals and any(map(self._is_totals, grid.first_cells(b" GSTgst")))

    def _is_totals(self, first_cell: str) -> bool:
        return self._may_have_totals and _TOTALS.fullmatch(first_cell) is not None

    def _checked(self, keep_gaps: bool) -> Iterator[Row]:
        width = len(self.names)
        gaps: list[int] = []
        for row in self._parse():
            line, cells = row
            if _is_empty(cells):
                gaps += [line] * keep_gaps
                continue
            if self._is_totals(cells[0]):
                logger.warning("left out the totals on line %s", f"{line:,}")
                continue
            if gaps:
                yield from ((gap, [""] * width) for gap in gaps)
                gaps = []
            # Separators at the end of a line do no harm.
            if len(cells) < width or "".join(cells[self._fields :]).strip():
                raise InputError(
                    f"line {line:,} has {len(cells)} fields, but the header has {width}: "
                    f"{quote(self.separator.join(cells))}"
                )
            yield row

    def _parse(self) -> Iterator[Row]:
        """Every row but blank lines."""
        lines = self._lines
        start = lines.number
        try:
            for cells in csv.reader(lines, delimiter=self.separator, skipinitialspace=True):
                if lines.number > start + 1 and _swallowed_rows(cells, self.separator):
                    raise csv.Error(f"one cell runs on to line {lines.number - 1:,}")
                if len(cells) > 1 or (cells and cells[0].strip()):
                    yield start, cells
                start = lines.number
        except csv.Error as error:
            raise InputError(f"line {start:,}: {error}; is a quotation mark left open?") from None


def _separator(lines: list[str]) -> str:
    filled = [line for line in lines if line.strip()]
    count = max(5, _SAMPLE_CHARACTERS // max(map(len, filled), default=1))
    # The end of the head is the furthest from any title.
    sample = "".join(filled[-count:])[: 50 * _SAMPLE_CHARACTERS]
    if not any(mark in sample for mark in _OTHER_SEPARATORS + "\0"):  # no text holds a NUL
        return ","
    import clevercsv  # slow to load

    try:
        with warnings.catch_warnings(action="ignore"):
            dialect = clevercsv.Detector().detect(sample, delimiters=f",{_OTHER_SEPARATORS}")
    except clevercsv.Error as error:
        raise InputError(f"this is not a CSV file: {error}") from None
    if dialect is None:
        raise InputError("cannot tell which character separates the fields; save with commas")
    return dialect.delimiter or ","


def _swallowed_rows(cells: list[str], separator: str) -> bool:
    """Whether a cell of several lines holds what looks like a whole row."""
    later = (line for cell in cells for line in cell.split("\n")[1:])
    return any(line.count(separator) >= max(len(cells) - 1, 1) for line in later)


def _is_empty(cells: list[str]) -> bool:
    return not (cells[0].strip() or "".join(cells).strip())


def _header_score(cells: list[str], wanted: list[str], usual_width: int) -> tuple[int, bool, int]:
    """A title or a note lacks the names that we look for; a row of data has fewer words."""
    names = {fold(cell) for cell in set(cells)} - {""}
    found = sum(w in names or any(fnmatchcase(name, w) for name in names) for w in wanted)
    fits = len(cells) - 1 <= usual_width <= len(cells) + 1
    return found, fits, sum(name[0].isalpha() for name in names)


def _are_not_names(cells: list[str]) -> bool:
    """Below names, "total" may be one of them. Below numbers, times or serials, it cannot be."""
    if not cells or not all(re.search(r"\d|^$", cell) for cell in cells):
        return False
    numbered = [cell for cell in cells if cell[:1].isalpha() and not _DATED.search(cell)]
    return len(set(numbered)) == len(numbered)  # a name such as meter-1 comes again


def _has_row_names(names: int, body: list[list[str]]) -> bool:
    """R writes a distinct name in front of each row, and none above them."""
    return (
        all(len(cells) == names + 1 for cells in body)
        and any(cells[-1].strip() for cells in body)
        and len({cells[0] for cells in body}) == len(body)
    )
