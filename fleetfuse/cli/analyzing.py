"""The commands that read a log: `analyze`, `export` and `report`."""

from typing import Any

import click

import fleetfuse
from fleetfuse.cli import options


@click.command()
@click.argument("run")
@options.window
@options.labels
@options.as_json
def analyze(run: str, as_json: bool, **flags: Any) -> None:
    """Measure every agent's impact from a log, beside the theory.

    \b
    Examples:
      fleetfuse analyze runs/road --json
      fleetfuse analyze runs/field --since 2027-01-31T14:00 --labels incidents.csv
    """
    options.show(fleetfuse.analyze(run, **flags), as_json=as_json)


@click.command()
@click.argument("run")
@click.option("--out", required=True, metavar="FILE.csv", help="The file to write.")
@click.option("--uplinks", is_flag=True, help="A row for each uplink, not for each round.")
@options.force
def export(run: str, out: str, **flags: Any) -> None:
    """Write a run's rounds or uplinks as CSV.

    \b
    Example:
      fleetfuse export runs/road --out road.csv
    """
    fleetfuse.export(run, out, **flags)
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
