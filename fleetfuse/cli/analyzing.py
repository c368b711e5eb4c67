"""The commands that need no broker: `analyze`, `export` and `theory`."""

from typing import Any

import click

import fleetfuse
from fleetfuse.cli import options


@click.command()
@click.argument("run")
@options.as_json
def analyze(run: str, as_json: bool) -> None:
    """Measure a run from its log, and compare it with the theory.

    \b
    Example:
      fleetfuse analyze runs/road --json
    """
    from fleetfuse.cli.summaries import print_analysis

    (options.print_json if as_json else print_analysis)(fleetfuse.analyze(run))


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
@click.argument("scenario")
@options.protocols
@options.idle
@click.option("--means", metavar="FILE.csv", help="Also write the mean log-ratio at every round.")
@options.force
@options.as_json
def theory(scenario: str, means: str | None, force: bool, as_json: bool, **flags: Any) -> None:
    """Predict the steady state and each agent's impact, without a run.

    \b
    Example:
      fleetfuse theory paper --protocol asymmetric --idle uniform
    """
    from fleetfuse.cli.summaries import print_theory

    predictions = fleetfuse.theory(scenario, **flags)
    if means is not None:
        fleetfuse.theory_by_round(scenario, out=means, force=force, **flags)
        click.echo(f"Wrote {means}.", err=True)
    (options.print_json if as_json else print_theory)(predictions)
