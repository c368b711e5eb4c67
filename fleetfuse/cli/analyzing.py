"""The commands that read a log: `analyze`, `export` and `report`."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

import fleetfuse
from fleetfuse.api import Progress
from fleetfuse.cli import options

_QUIET_SECONDS, _REDRAW_SECONDS = 1.0, 0.2


@contextmanager
def _reading() -> Iterator[Progress | None]:
    """On a terminal, a bar that shows once the work has taken a while."""
    if not sys.stderr.isatty():
        yield None
        return
    from fleetfuse.cli.progress import progress_bar

    with progress_bar("rounds") as draw:
        due = time.monotonic() + _QUIET_SECONDS

        def report(done: int, total: int) -> None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + _REDRAW_SECONDS
                draw(done, total)

        yield report


@click.command()
@click.argument("run")
@options.window
@options.labels
@options.as_json
def analyze(run: str, as_json: bool, **flags: Any) -> None:
    """Measure every agent's impact from a log, beside the theory.

    RUN is a log's folder, or one of its segments. The log may still be growing.

    \b
    Examples:
      fleetfuse analyze runs/road --json
      fleetfuse analyze runs/field --since 2027-01-31T14:00 --labels incidents.csv
    """
    with _reading() as progress:
        analysis = fleetfuse.analyze(run, on_progress=progress, **flags)
    options.show(analysis, as_json=as_json)


@click.command()
@click.argument("run")
@click.option("--out", required=True, metavar="FILE.csv", help="The file to write.")
@click.option("--uplinks", is_flag=True, help="A row for each uplink, not for each round.")
@options.window
@options.force
def export(run: str, out: str, **flags: Any) -> None:
    """Write a run's rounds or uplinks as CSV.

    \b
    Examples:
      fleetfuse export runs/road --out road.csv
      fleetfuse export runs/road --uplinks --rounds 1101:1600 --out accident.csv
    """
    with _reading() as progress:
        fleetfuse.export(run, out, on_progress=progress, **flags)
    click.echo(f"Wrote {out}.", err=True)


@click.command()
@click.argument("run")
@click.option("--out", required=True, metavar="FILE.html", help="The file to write.")
@options.window
@options.labels
@options.force
def report(run: str, out: str, **flags: Any) -> None:
    """Write a run's findings and plots as one offline HTML file.

    \b
    Example:
      fleetfuse report runs/road --rounds 1000: --out road.html
    """
    fleetfuse.report(run, out, **flags)
    click.echo(f"Wrote {out}.", err=True)
