"""Progress on standard error: a bar on a terminal, and a line for each quarter anywhere else."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from fleetfuse.api import Progress

_QUIET_SECONDS, _REDRAW_SECONDS = 1.0, 0.1


@contextmanager
def progress_bar(unit: str, *, at_once: bool = False) -> Iterator[Progress]:
    """Nothing shows until the work has taken a while, or `at_once` until its first report."""
    draw: Progress | None = None
    due = time.monotonic() + (0 if at_once else _QUIET_SECONDS)

    def report(done: int, total: int) -> None:
        nonlocal draw, due
        if done == total and draw is None:
            return  # the end is news only to those who saw the work under way
        if done == total or time.monotonic() >= due:
            due = time.monotonic() + _REDRAW_SECONDS
            draw = draw or stack.enter_context(_display(unit))
            draw(done, total)

    with ExitStack() as stack:
        yield report


@contextmanager
def _display(unit: str) -> Iterator[Progress]:
    from rich import progress
    from rich.console import Console

    console, quarters = Console(stderr=True), -1

    def write_line(done: int, total: int) -> None:
        nonlocal quarters
        if 4 * done // total > quarters:
            quarters = 4 * done // total
            console.out(f"{done:,} of {total:,} {unit}", highlight=False)

    if not console.is_interactive:
        yield write_line
        return
    with progress.Progress(
        progress.BarColumn(),
        progress.TextColumn(f"{{task.completed:,}} of {{task.total:,}} {unit}"),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        auto_refresh=False,
    ) as bar:
        task = bar.add_task(unit)
        yield lambda done, total: bar.update(task, completed=done, total=total, refresh=True)
