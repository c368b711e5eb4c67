"""Progress on standard error: a bar on a terminal, and a line for each quarter anywhere else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console


@contextmanager
def progress_bar(unit: str) -> Iterator[Callable[[int, int], None]]:
    """Nothing shows until the first report, so an error in the input stands alone."""
    console = Console(stderr=True)
    bar = progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn(unit),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        auto_refresh=False,
    )
    task = bar.add_task(unit)
    quarters = -1

    def report(done: int, total: int) -> None:
        nonlocal quarters
        if console.is_interactive:
            bar.start()
            bar.update(task, completed=done, total=total, refresh=True)
        elif 4 * done // total > quarters:
            quarters = 4 * done // total
            console.out(f"{done:,} of {total:,} {unit}", highlight=False)

    try:
        yield report
    finally:
        if bar.live.is_started:
            bar.stop()
