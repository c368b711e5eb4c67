"""A choice of rows, as users type it."""

import re
from dataclasses import dataclass
from typing import Self

from fusion_core.errors import InputError, quote


@dataclass(frozen=True)
class RowRange:
    """Rows of data, counted from 1 below the header, both ends included."""

    first: int = 1
    last: int | None = None

    @classmethod
    def parse(cls, text: str | None) -> Self:
        if text is None:
            return cls()
        ends = re.fullmatch(r"\s*(\d{0,18})\s*[:-]\s*(\d{0,18})\s*", text)
        rows = ends and cls(int(ends[1] or 1), int(ends[2]) if ends[2] else None)
        if not rows or rows.first < 1 or (rows.last is not None and rows.last < rows.first):
            raise InputError(
                f"rows cannot be {quote(text)}; write FIRST:LAST, counting from 1, "
                "such as 1:500, or 501: for the rest"
            )
        return rows
