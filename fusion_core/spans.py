"""A range of rows or rounds, as users type it."""

import re
from dataclasses import dataclass
from typing import Self

from fusion_core.errors import InputError, quote


@dataclass(frozen=True)
class Span:
    """Counted from 1, with both ends included."""

    first: int = 1
    last: int | None = None

    @classmethod
    def parse(cls, what: str, text: str | None) -> Self:
        if text is None:
            return cls()
        ends = re.fullmatch(r"\s*(\d{0,18})\s*[:-]\s*(\d{0,18})\s*", str(text))
        span = ends and cls(int(ends[1] or 1), int(ends[2]) if ends[2] else None)
        if not span or span.first < 1 or (span.last is not None and span.last < span.first):
            raise InputError(
                f"{what} cannot be {quote(text)}; write FIRST:LAST, counting from 1, "
                "such as 1:500, or 501: for the rest"
            )
        return span
