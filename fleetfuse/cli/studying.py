"""The commands that study a scenario without running it."""

from typing import Any

import click

import fleetfuse
from fleetfuse.cli import options, output
from fleetfuse.cli.progress import progress_bar

simulation = options.together(
    options.protocols,
    options.idle,
    options.trials,
    options.rounds,
    options.seed,
    options.pooling,
    options.guard,
    options.workers,
)


@click.command()
@click.argument("scenario")
@options.protocols
@options.idle
@options.rounds
@click.option("--means", metavar="FILE.csv", help="Also write the mean log-ratio at every round.")
@click.option(
    "--strength",
    type=float,
    default=10.0,
    show_default=True,
    metavar="NATS",
    help="Find the fewest agents that overturn the decision with a lie of this strength.",
)
@options.force
@options.as_json
def theory(
    scenario: str, means: str | None, strength: float, force: bool, as_json: bool, **flags: Any
) -> None:
    """Predict the steady state, impacts and exposure to lies.

    \b
    Example:
      fleetfuse theory paper --protocol asymmetric --idle uniform
    """
    from fleetfuse.cli.forecasts import print_theory

    predictions = fleetfuse.theory(scenario, strength=strength, **flags)
    if means is not None:
        fleetfuse.theory_by_round(scenario, out=means, force=force, **flags)
        click.echo(f"Wrote {means}.", err=True)
    (output.print_json if as_json else print_theory)(predictions)


@click.command()
@click.argument("scenario")
@click.option("--out", metavar="FILE.toml", help="The scenario to write, with the new weights.")
@click.option("--run", metavar="RUN", help="Go by what this run measured, not by the models.")
@options.labels
@click.option("--protocol", type=options.PROTOCOL, help="Balance for this one, not the scenario's.")
@click.option(
    "--keep-speed",
    type=float,
    metavar="SHARE",
    help="The least share of the speed of learning to keep.  [default: 0.1; with forgetting, 0.5]",
)
@options.force
@options.as_json
def balance(scenario: str, as_json: bool, **flags: Any) -> None:
    """Find the weights that make the largest impact smallest.

    A RUN may stand in for the SCENARIO. Without --out, nothing is written.

    \b
    Example:
      fleetfuse balance paper --out fair.toml
    """
    from fleetfuse.cli.forecasts import print_balance

    result = fleetfuse.balance(scenario, **flags)
    (output.print_json if as_json else print_balance)(result)
    if flags["out"] is not None:
        click.echo(f"Wrote {flags['out']}.", err=True)


@click.command()
@click.argument("scenario")
@simulation
@options.as_json
def simulate(scenario: str, as_json: bool, **flags: Any) -> None:
    """Run a scenario many times in memory, beside the theory.

    \b
    Example:
      fleetfuse simulate paper --trials 10000 --rounds 500
    """
    from fleetfuse.cli.forecasts import print_simulations

    with progress_bar("trials") as on_progress:
        simulations = fleetfuse.simulate(scenario, on_progress=on_progress, **flags)
    if as_json:
        output.print_json({protocol: each.summary() for protocol, each in simulations.items()})
    else:
        print_simulations(simulations)


@click.command()
@click.argument("scenario")
@options.pairs(
    "--vary",
    "vary",
    "PATH=VALUES",
    "A key such as forgetting or agents.NAME.weight, and FIRST:LAST:COUNT or a list such as 1,2,5.",
    required=True,
)
@click.option("--out", required=True, metavar="FILE.csv", help="The file to write.")
@simulation
@click.option("--scheduler", metavar="URL", help="Compute on the Dask cluster at tcp://host:port.")
@options.force
def sweep(scenario: str, **flags: Any) -> None:
    """Simulate a grid of scenarios, into a tidy CSV.

    \b
    Example:
      fleetfuse sweep paper --vary agents.agent-1.participation=0.1:1:10 \\
          --vary forgetting=0,0.05 --out sweep.csv
    """
    with progress_bar("points", at_once=True) as on_progress:
        table = fleetfuse.sweep(scenario, on_progress=on_progress, **flags)
    click.echo(f"Wrote {len(table['protocol']):,} rows to {flags['out']}.", err=True)


@click.command()
@click.option(
    "--out",
    default="figures",
    show_default=True,
    metavar="FOLDER",
    help="For the figures and their CSVs.",
)
@options.trials
@click.option(
    "--rounds",
    type=click.IntRange(1),
    default=500,
    show_default=True,
    metavar="N",
    help="Of each trial.",
)
@options.seed
@options.force
def reproduce(**flags: Any) -> None:
    """Draw the paper's four figures, each with its numbers as a CSV.

    \b
    Example:
      fleetfuse reproduce --out figures
    """
    with progress_bar("simulations") as on_progress:
        figures = fleetfuse.reproduce(on_progress=on_progress, **flags)
    for figure in figures.values():
        click.echo(f"{figure.image}  {figure.title}")
