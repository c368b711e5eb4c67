"""Turning cells into numbers, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np

from fusion_core.arrays import Floats
from fusion_core.errors import InputError, quote

EMPTY = frozenset({"", "na", "nan"})
"""How a missing value is written, in lower case: by hand, by R and by NumPy."""

# A comma that cannot be one between thousands, as in 1,234.
_DECIMAL_COMMA = re.compile(r"(?:^[-+]?0?|\d{4}),|,(?!\d{3}$)", re.MULTILINE)


class NumberReader:
    """Reads the numbers of one file, and refuses a file that leaves its decimal mark in doubt."""

    def __init__(self, separator: str) -> None:
        self._first_with: dict[str, str] = {}
        self._comma_is_decimal = separator == ";"

    def read(self, cells: Sequence[str], place: Callable[[int], str]) -> Floats:
        """The cells' values, with NaN for an empty one. `place` names a cell by its index."""
        text = "\n".join(cells)
        pointed = [cell.replace(",", ".") for cell in cells] if "," in text else cells
        try:
            values = np.array([float(cell or "nan") for cell in pointed])
        except ValueError:
            values = np.array([_lenient(cell) for cell in pointed])
        if np.isinf(values).any():
            at = int(np.isinf(values).argmax())
            grouped = re.search(r"\d[.,\s']\d{3}\b", cells[at])
            mend = "save without thousands separators" if grouped else "correct it or empty it"
            raise InputError(f"{place(at)}: {quote(cells[at])} is not a finite number; {mend}")
        for mark in ",.":
            if mark in text and mark not in self._first_with:
                at = next(n for n, cell in enumerate(cells) if mark in cell)
                self._first_with[mark] = f"{quote(cells[at])} ({place(at)})"
        if "," in text and not self._comma_is_decimal:
            self._comma_is_decimal = bool(_DECIMAL_COMMA.search(text.replace(" ", "")))
        return values

    def check(self) -> None:
        """Call this after the last cell."""
        if len(self._first_with) == 2:
            raise InputError(
                f"{self._first_with[',']} has a comma and {self._first_with['.']} a point; "
                "use one decimal mark, and no thousands separators"
            )
        if "," in self._first_with and not self._comma_is_decimal:
            raise InputError(
                f"the comma in {self._first_with[',']} may mark decimals or thousands; "
                "save with decimal points, and no thousands separators"
            )


def _lenient(cell: str) -> float:
    """NaN for an empty cell, and infinity for text, which the caller refuses likewise."""
    try:
        return float(cell)
    except ValueError:
        return math.nan if cell.strip().casefold() in EMPTY else math.inf
