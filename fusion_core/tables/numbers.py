"""Turning cells into numbers, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Callable

import msgspec
import numpy as np

from fusion_core.arrays import Floats
from fusion_core.errors import InputError, quote

EMPTY = frozenset({"", "na", "nan", "n/a", "#n/a"})
"""How a missing value is written, in lower case: by hand, by R, by NumPy and by spreadsheets."""

LOG_OF_ZERO = -1e300
"""What a score of -inf is read as, so that sums stay finite."""

# A mark that cannot be one between thousands, as in 1,234.
_SURELY_DECIMAL = re.compile(r"(?:^[-+]?0?|\d{4})[.,]|[.,](?!\d{3}$)", re.MULTILINE)
_WHOLE_NUMBER = re.compile(r"^[-+]?\d+$", re.MULTILINE)
_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys([*EMPTY, "null"], math.nan)
_PERCENT = re.compile(r"(?<=\d)[^\S\n]?%")
_MINUS_INFINITY = re.compile(r"-inf(inity)?", re.IGNORECASE)
_JSON = msgspec.json.Decoder(list[float | None])


class NumberReader:
    """Reads the numbers of one file, and refuses a file that leaves its decimal mark in doubt."""

    def __init__(self, separator: str) -> None:
        self._separator = separator
        self._first_with: dict[str, str] = {}
        self._proven = False
        self._mixed = False

    def read(self, text: str, place: Callable[[int], str], *, scores: bool) -> Floats:
        """The value on each line, with NaN for an empty one. `place` names a line by its index.

        A classifier's `scores` may be in percent, and their logarithms -inf.
        """
        values = _values(_as_numbers(text) if scores else text)
        if np.isinf(values).any():
            at = int(np.isinf(values).argmax())
            cell = text.split("\n")[at].lstrip(" ")
            grouped = re.fullmatch(r"\W*\d{1,3}([.,\s']\d{3})+([.,]\d+)?\s*", cell)
            mend = "save without thousands separators" if grouped else "correct it or empty it"
            raise InputError(f"{place(at)}: {quote(cell)} is not a finite number; {mend}")
        for mark in filter(text.__contains__, ",."):
            if mark not in self._first_with:
                at = text.count("\n", 0, text.index(mark))
                cell = text.split("\n")[at].lstrip(" ")
                self._first_with[mark] = f"{quote(cell)} ({place(at)})"
            if not self._proven and (mark, self._separator) != (".", ","):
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


def score(cell: str) -> float:
    """One cell's value as a score. It is infinite if the cell holds no number."""
    return _lenient(_as_numbers(cell).replace(",", "."))


def _as_numbers(scores: str) -> str:
    scores = _PERCENT.sub("e-2", scores) if "%" in scores else scores
    return _MINUS_INFINITY.sub(f"{LOG_OF_ZERO:g}", scores) if "n" in scores.lower() else scores


def _values(text: str) -> Floats:
    pointed = text.replace(",", ".")
    # JSON's parser rounds as `float` does, and needs no string for each cell.
    listed = f"0\n{pointed}0".replace("\n", ",")
    if ",," in listed:
        listed = listed.replace(",,", ",null,").replace(",,", ",null,")
    try:
        return np.fromiter(_JSON.decode(f"[{listed}]"), float)[1:-1]
    except msgspec.DecodeError:
        return np.array([_lenient(cell) for cell in pointed.split("\n")[:-1]])


def _lenient(cell: str) -> float:
    """Also reads words and a typeset minus. Other text is infinite, which the caller refuses."""
    try:
        return float(cell.replace("−", "-"))
    except ValueError:
        return _WORDS.get(cell.strip().casefold(), math.inf)
