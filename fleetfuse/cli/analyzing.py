"""The commands that read a log: `analyze`, `export` and `report`."""

from typing import Any

import click

import fleetfuse
from fleetfuse.cli import options, output
from fleetfuse.cli.progress import progress_bar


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
    with progress_bar("rounds") as on_progress:
        analysis = fleetfuse.analyze(run, on_progress=on_progress, **flags)
    output.show(analysis, as_json=as_json)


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
    with progress_bar("rounds") as on_progress:
        fleetfuse.export(run, out, on_progress=on_progress, **flags)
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
    with progress_bar("rounds") as on_progress:
        fleetfuse.report(run, out, on_progress=on_progress, **flags)
    click.echo(f"Wrote {out}.", err=True)
