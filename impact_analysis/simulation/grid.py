"""A grid of scenarios: paths into a scenario's keys, and the values to try at each."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from fusion_core.errors import InputError, listing, located, quote
from fusion_core.scenario.names import fold
from fusion_core.scenario.schema import Table

Value = float | int | str

MAX_POINTS = 100_000


class Grid:
    def __init__(self, table: Mapping[str, Any], vary: Mapping[str, str | Iterable[Value]]) -> None:
        self._table = table
        self.axes: dict[str, list[Value]] = {}
        for path, values in vary.items():
            with located(path):
                listed = parse_values(values) if isinstance(values, str) else values
                self.axes[path] = [
                    np.asarray(v).tolist() for v in itertools.islice(listed, MAX_POINTS + 1)
                ]
                if not self.axes[path]:
                    raise InputError("there are no values to try")
        if not self.axes:
            raise InputError("name at least one value to vary")
        self.size = math.prod(map(len, self.axes.values()))
        if self.size > MAX_POINTS:
            raise InputError(f"the grid has more points than the limit of {MAX_POINTS:,}")

    def points(self) -> Iterator[tuple[dict[str, Value], Table]]:
        """The values at each point, and the scenario's keys with those values put in."""
        for values in itertools.product(*self.axes.values()):
            point, table = dict(zip(self.axes, values, strict=True)), _plain(self._table)
            for path, value in point.items():
                with located(path):
                    _put(table, path, value, _lookup(table, "hypotheses") or [])
            yield point, table


def parse_values(text: str) -> Sequence[Value]:
    """FIRST:LAST:COUNT, evenly spaced with both ends included, or a list with commas."""
    if ":" not in text:
        return [_number_or_word(word.strip()) for word in text.split(",") if word.strip()]
    with suppress(ValueError):
        first, last, count = text.split(":")
        if math.isfinite(float(last) - float(first)) and int(count) > 0:
            values = np.linspace(float(first), float(last), min(int(count), MAX_POINTS + 1))
            return [_number_or_word(f"{value:.12g}") for value in values]
    raise InputError(
        f"{quote(text)} is not FIRST:LAST:COUNT, such as 0.1:1:10, or a list like 1,2,5"
    )


def _number_or_word(word: str) -> Value:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(word)
    return word


def _plain(value: Any) -> Any:
    """A deep copy that can be changed in place."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _lookup(table: Table, key: str) -> Any:
    return next((value for name, value in table.items() if fold(name) == fold(key)), None)


def _put(place: Any, path: str, value: Value, hypotheses: Sequence[object]) -> None:
    keys, rest = _step(place, path, hypotheses)
    for key in keys:
        if rest:
            _put(place[key], rest, value, hypotheses)
        else:
            place[key] = value


def _step(place: Any, path: str, hypotheses: Sequence[object]) -> tuple[list[Any], str]:
    """Where the start of `path` leads from a table or a list, and the rest of the path.

    An entry of a list goes by its name, its agent or its hypothesis, or by its place from 1.
    """
    head, _, rest = path.partition(".")
    if isinstance(place, dict):
        key = next((key for key in place if fold(key) == fold(head)), None)
        if (
            key is None
            and rest
            and fold(head) == "log_belief"
            and place.get("belief", "uniform") == "uniform"
        ):
            place.pop("belief", None)  # the same belief, in the form whose entries can be varied
            place[head] = [0.0] * len(hypotheses)
        elif key is None and rest:
            raise InputError(f"there is no {quote(head)} here, only {listing(place)}")
        return [key or head], rest
    if not isinstance(place, list):
        raise InputError(f"{quote(place)} is a single value, so it has no part {quote(head)}")
    names = [
        str(_lookup(entry, "name") or _lookup(entry, "agent") or n + 1)
        if isinstance(entry, dict)
        else str(hypotheses[n] if len(place) == len(hypotheses) else n + 1)
        for n, entry in enumerate(place)
    ]
    for dot in [*(match.start() for match in re.finditer(r"\.", path)), len(path)]:
        wanted = fold(path[:dot])  # a name may have dots of its own
        exact = [n for n, name in enumerate(names) if fold(name) == wanted]
        if found := exact or [n for n, name in enumerate(names) if fnmatchcase(fold(name), wanted)]:
            return found, path[dot + 1 :]
    if head.isdecimal() and 1 <= int(head[:9]) <= len(place):
        return [int(head) - 1], rest
    raise InputError(f"there is no {quote(head)} here, only {listing(names)}")
