"""A grid of scenarios: paths into a scenario's keys, and the values to try at each."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fusion_core.errors import InputError, located, quote
from fusion_core.scenario.schema import Table
from impact_analysis.simulation.paths import with_values

Value = float | int | str

MAX_POINTS = 100_000


class Grid:
    def __init__(
        self, table: Mapping[str, Any], vary: Mapping[str, Value | Iterable[Value]]
    ) -> None:
        self._table = table
        self.axes: dict[str, list[Value]] = {}
        for path, values in vary.items():
            with located(path):
                given = parse_values(values) if isinstance(values, str) else values
                listed = given if np.iterable(given) else [given]
                self.axes[path] = [
                    np.asarray(v).tolist() for v in itertools.islice(listed, MAX_POINTS + 1)
                ]
                if not self.axes[path]:
                    raise InputError("there are no values to try")
        if not self.axes:
            raise InputError("name at least one value to vary")
        if math.prod(map(len, self.axes.values())) > MAX_POINTS:
            raise InputError(f"the grid has more points than the limit of {MAX_POINTS:,}")

    def points(self) -> Iterator[tuple[dict[str, Value], Table]]:
        """The values at each point, and the scenario's keys with those values put in."""
        for values in itertools.product(*self.axes.values()):
            point = dict(zip(self.axes, values, strict=True))
            yield point, with_values(self._table, point)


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
