"""A file whose age tells a supervisor, such as a container's health check, that all is well."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from fusion_core.errors import RunError


async def keep_fresh(path: Path, healthy: Callable[[], bool]) -> None:
    """Touch the file every second in which the service is healthy."""
    while True:
        if healthy():
            try:
                path.touch()  # noqa: ASYNC240
            except OSError as error:
                raise RunError(f"{path}: cannot touch the file: {error.strerror}") from None
        await asyncio.sleep(1)
