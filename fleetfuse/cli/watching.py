"""A fleet's status on standard output: redrawn on a terminal, and now and then anywhere else."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from fleetfuse.cli.terminal import plain_console
from fleetfuse.operate.view import draw
from fusion_core.control import Status

_PRINT_SECONDS = 5.0


def print_status(status: Status) -> None:
    plain_console().print(draw(status))


@contextmanager
def live_view() -> Iterator[Callable[[Status], None]]:
    console = Console(highlight=False)
    if not console.is_interactive:
        yield _now_and_then()
        return
    picture: RenderableType = Text("Waiting for the server's status")
    with Live(picture, console=console, auto_refresh=False) as live:

        def on_status(status: Status) -> None:
            nonlocal picture
            picture = draw(status, console.height)
            live.update(picture, refresh=True)

        def on_notice(record: logging.LogRecord) -> bool:
            """The picture is stale, so say so above it until the next status."""
            warning = Text(f"{time.strftime('%H:%M:%S')} {record.getMessage()}", "bold red")
            live.update(Group(warning, picture), refresh=True)
            return False

        notices = logging.getLogger("fleetfuse")
        notices.addFilter(on_notice)
        try:
            yield on_status
        finally:
            notices.removeFilter(on_notice)


def _now_and_then() -> Callable[[Status], None]:
    printed_at = -math.inf

    def on_status(status: Status) -> None:
        nonlocal printed_at
        if time.monotonic() - printed_at >= _PRINT_SECONDS:
            printed_at = time.monotonic()
            print_status(status)
            print(flush=True)

    return on_status
