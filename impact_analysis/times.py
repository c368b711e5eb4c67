"""Times as people and programs write them."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import numpy as np

from fusion_core.arrays import Ints
from fusion_core.errors import InputError, quote
from fusion_core.tables import Columns, Table

TIME_COLUMNS = ("time", "timestamp", "datetime", "date", "ts", "t")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = _EPOCH.replace(tzinfo=None)
_MICROSECOND = timedelta(microseconds=1)
_UNITS = (1.0, 1e3, 1e6, 1e9)  # in a second


def parse_time(value: str | float | datetime) -> int:
    """Unix microseconds, from a number or from ISO 8601. A time without a zone is in UTC.

    A number counts seconds, unless it is too large to be a date: then it counts milli-, micro- or
    nanoseconds.
    """
    try:
        moment = value if isinstance(value, datetime) else _from_text(str(value))
        if isinstance(moment, datetime):
            return (moment - (_EPOCH if moment.tzinfo else _NAIVE_EPOCH)) // _MICROSECOND
        return next(round(moment * 1e6 / unit) for unit in _UNITS if abs(moment) < 1e11 * unit)
    except (ValueError, StopIteration):
        raise InputError(
            f"{quote(value)} is not a time that can be read one way only; write it as "
            "2027-01-31 14:05:00, with a zone such as +01:00 unless it is UTC, or in Unix seconds"
        ) from None


def _from_text(text: str) -> float | datetime:
    text = text.strip().removesuffix(" UTC")
    if text[4:5] == "/":
        text = text.replace("/", "-", 2)
    if text[4:5] == text[7:8] == "-":
        return datetime.fromisoformat(text)
    if len(text) == 14 and text.startswith("20") and text.isdigit():
        text = f"{text[:8]}T{text[8:]}"  # as a number, this would lie centuries ahead
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return datetime.fromisoformat(text)


def time_columns(table: Table, usual: Sequence[str] = TIME_COLUMNS) -> list[str]:
    """The column that holds the time, or the two that hold the date and the time of day."""
    date, time = table.first_of(["date"]), table.first_of(usual)
    cell = table.sample[0][table.position(time) :][:1] if time and table.sample else []
    if date and time and cell and re.match(r"\s*\d\d:\d\d", cell[0]):
        return [date, time]
    return [time] if time else []


def read_times(columns: Columns, names: Sequence[str]) -> Ints:
    texts = [columns.texts[name] for name in names]
    keys = np.ravel_multi_index([t.indices for t in texts], [len(t.spellings) for t in texts])
    _, rows, which = np.unique(keys, return_index=True, return_inverse=True)
    times = np.empty(len(rows), np.int64)
    cells = [map(t.spellings.__getitem__, t.indices[rows].tolist()) for t in texts]
    for index, parts in enumerate(zip(*cells, strict=True)):
        try:
            times[index] = parse_time(" ".join(map(str.strip, parts)))
        except InputError as error:
            raise InputError(f"{columns.place(names[-1], rows[index])}: {error}") from None
    return times[which]


def read_rounds(columns: Columns, column: str) -> Ints:
    values = columns.numbers[column]
    wrong = ~((values >= 0) & (values < 2**53) & (values % 1 == 0))
    if wrong.any():
        place = columns.place(column, int(wrong.argmax()))
        raise InputError(f"{place}: a round must be a whole number")
    return values.astype(np.int64)


def format_time(microseconds: int) -> str:
    return f"{_EPOCH + microseconds * _MICROSECOND:%Y-%m-%d %H:%M:%S} UTC"
