"""The functions behind the commands. Import them from `fleetfuse` itself."""

import os
from collections.abc import Callable, Iterable
from datetime import datetime

FilePath = str | os.PathLike[str]

Time = str | float | datetime
"""ISO 8601, Unix seconds or a datetime. One without a zone is in UTC."""

Progress = Callable[[int, int], None]
"""Hears how much is done, and how much there is in all."""


def several(given: Iterable[str]) -> list[str]:
    """Where a function takes names, one name alone will do."""
    return [given] if isinstance(given, str) else list(given)
