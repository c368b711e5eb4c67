"""The functions behind the commands. Import them from `fleetfuse` itself."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime

FilePath = str | os.PathLike[str]

Time = str | float | datetime
"""ISO 8601, Unix seconds or a datetime. One without a zone is in UTC."""

Progress = Callable[[int, int], None]
"""Hears how much is done, and how much there is in all."""

Pins = Mapping[str, str | Sequence[float]] | Iterable[str]
"""For each name, "uniform" or probabilities. Names alone are pinned to uniform."""


def several(given: Iterable[str]) -> list[str]:
    """Where a function takes names, one name alone will do."""
    return [given] if isinstance(given, str) else list(given)


def beliefs_of(pins: Pins) -> Mapping[str, str | Sequence[float]]:
    return pins if isinstance(pins, Mapping) else dict.fromkeys(several(pins), "uniform")
