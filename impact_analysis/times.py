"""Times as people and programs write them."""

import re
from datetime import UTC, datetime, timedelta

import numpy as np

from fusion_core.arrays import Ints
from fusion_core.errors import InputError, quote
from fusion_core.tables import Columns

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_UNITS = (1.0, 1e3, 1e6, 1e9)  # in a second


def parse_time(value: str | float | datetime) -> int:
    """Unix microseconds, from a number or from ISO 8601. A time without a zone is in UTC.

    A number counts seconds, unless it is too large to be a date: then it counts milli-, micro- or
    nanoseconds.
    """
    try:
        moment = _from_text(value) if isinstance(value, str) else value
        if isinstance(moment, datetime):
            return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MICROSECOND
        return next(round(moment * 1e6 / unit) for unit in _UNITS if abs(moment) < 1e11 * unit)
    except (ValueError, StopIteration):
        raise InputError(
            f"{quote(value)} is not a time that can be read one way only; write it as "
            "2027-01-31 14:05:00, with a zone such as +01:00 unless it is UTC, or in Unix seconds"
        ) from None


def _from_text(text: str) -> float | datetime:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return datetime.fromisoformat(re.sub(r"^(\d{4})/(\d\d)/", r"\1-\2-", text.strip()))


def read_times(columns: Columns, column: str) -> Ints:
    text = columns.texts[column]
    times = np.empty(len(text.spellings), np.int64)
    for index, spelling in enumerate(text.spellings):
        try:
            times[index] = parse_time(spelling)
        except InputError as error:
            row = int((text.indices == index).argmax())
            raise InputError(f"{columns.place(column, row)}: {error}") from None
    return times[text.indices]


def read_rounds(columns: Columns, column: str) -> Ints:
    values = columns.numbers[column]
    wrong = ~((values >= 0) & (values < 2**53) & (values % 1 == 0))
    if wrong.any():
        place = columns.place(column, int(wrong.argmax()))
        raise InputError(f"{place}: a round must be a whole number")
    return values.astype(np.int64)


def format_time(microseconds: int) -> str:
    return f"{_EPOCH + microseconds * _MICROSECOND:%Y-%m-%d %H:%M:%S} UTC"
