"""Turning cells into numbers, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from fusion_core.arrays import Floats
from fusion_core.errors import InputError, quote

EMPTY = frozenset({"", "na", "nan"})
"""How a missing value is written, in lower case: by hand, by R and by NumPy."""

# A mark that cannot be one between thousands, as in 1,234.
_SURELY_DECIMAL = re.compile(r"(?:^[-+]?0?|\d{4})[.,]|[.,](?!\d{3}$)", re.MULTILINE)
_WHOLE_NUMBER = re.compile(r"^[-+]?\d+$", re.MULTILINE)
_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(EMPTY, math.nan)


class NumberReader:
    """Reads the numbers of one file, and refuses a file that leaves its decimal mark in doubt."""

    def __init__(self, separator: str) -> None:
        self._separator = separator
        self._first_with: dict[str, str] = {}
        self._proven = False
        self._mixed = False

    def read(self, cells: Sequence[str], place: Callable[[int], str]) -> Floats:
        """The cells' values, with NaN for an empty one. `place` names a cell by its index."""
        text = "\n".join(cells)
        pointed = [cell.replace(",", ".") for cell in cells] if "," in text else cells
        filled = pointed if all(cells) else [cell or "nan" for cell in pointed]
        try:
            # Rounds as `float` does, in a quarter of the time, but knows only JSON's spellings.
            values = np.array(msgspec.convert(filled, list[float], strict=False))
        except msgspec.ValidationError:
            values = np.array([_lenient(cell) for cell in filled])
        if np.isinf(values).any():
            at = int(np.isinf(values).argmax())
            grouped = re.fullmatch(r"\W*\d{1,3}([.,\s']\d{3})+([.,]\d+)?\s*", cells[at])
            mend = "save without thousands separators" if grouped else "correct it or empty it"
            raise InputError(f"{place(at)}: {quote(cells[at])} is not a finite number; {mend}")
        for mark in filter(text.__contains__, ",."):
            if mark not in self._first_with:
                at = next(n for n, cell in enumerate(cells) if mark in cell)
                self._first_with[mark] = f"{quote(cells[at])} ({place(at)})"
            if not self._proven:
                text = text.replace(" ", "")
                self._proven = bool(_SURELY_DECIMAL.search(text))
                self._mixed |= bool(_WHOLE_NUMBER.search(text))
        return values

    def check(self) -> None:
        """Call this after the last cell."""
        if len(self._first_with) == 2:
            raise InputError(
                f"{self._first_with[',']} has a comma and {self._first_with['.']} a point; "
                "use one decimal mark, and no thousands separators"
            )
        # Three digits after every mark are three decimals, unless some cells have none: 987; 1.180.
        for mark, cell in self._first_with.items():
            usual = mark == "." or self._separator == ";"
            certain = self._proven or (mark, self._separator) == (".", ",")
            if not (certain or (usual and not self._mixed)):
                raise InputError(
                    f"{cell} may hold decimals or thousands; save with commas between "
                    "the fields, decimal points, and no thousands separators"
                )


def _lenient(cell: str) -> float:
    """Also reads words and a typeset minus. Other text is infinite, which the caller refuses."""
    try:
        return float(cell.replace("−", "-"))
    except ValueError:
        return _WORDS.get(cell.strip().casefold(), math.inf)
