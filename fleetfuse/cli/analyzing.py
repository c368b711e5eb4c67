"""The commands that start from a log or lead to one with no broker."""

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


@click.command()
@click.argument("run")
@options.new_run
@options.pin
@options.pairs("--log-pin", "log_pin", "NAME=L1,L2,...", "Pin to a log-belief.", options.numbers)
@options.idle
@click.option("--release", multiple=True, metavar="NAME", help="Take a pin away.")
@click.option("--mute", multiple=True, metavar="NAME", help="Make an agent absent.")
@options.pairs("--weight", "weight", "NAME=WEIGHT", "As it would stand in the scenario.", float)
@options.window
@options.pairs("--participation", "participation", "NAME=P", "Make an agent speak less.", float)
@click.option("--protocol", type=options.PROTOCOL, help="If the log holds every observation.")
@options.forgetting
@options.pooling
@options.guard
@options.as_json
def replay(run: str, out: str, idle: Any, as_json: bool, **flags: Any) -> None:
    """Ask what would have happened, and get the answer as a new run.

    A NAME is that of an agent or a group, or a pattern. Pins, releases, mutes and weights hold in
    the given rounds or times, or else throughout.

    \b
    Examples:
      fleetfuse replay runs/road --mute bus --out runs/no-bus
      fleetfuse replay runs/road --pin car=0.98,0.01,0.01 --rounds 1101:1600 --out runs/lie
      fleetfuse replay runs/lie --guard --out runs/guarded
    """
    options.show(fleetfuse.replay(run, out, idle=idle or "silent", **flags), as_json=as_json)


@click.command("import")
@click.argument("data", metavar="CSV")
@options.new_run
@click.option(
    "--values",
    type=click.Choice(["scores", "posteriors"], case_sensitive=False),
    help="Is each value from one observation, or a running posterior with its prior beside it?",
)
@click.option("--logs", is_flag=True, help="The values are logarithms or logits.")
@click.option("--hypotheses", type=options.words, metavar="A,B,...", help="[default: by header]")
@click.option("--prior", type=options.numbers, metavar="P1,P2,...", help="The training prior.")
@click.option("--time", metavar="COLUMN", help="[default: time, timestamp, ...]")
@click.option("--agent", metavar="COLUMN", help="[default: agent, device, sensor, ...]")
@click.option("--label", metavar="COLUMN", help="The true state.  [default: truth]")
@click.option("--period", type=float, metavar="SECONDS", help="The length of a round.")
@options.pairs("--weight", "weight", "NAME=WEIGHT", "Relative to the others' 1.", float)
@options.forgetting
@click.option("--scenario", metavar="SCENARIO", help="Take weights, protocol and models from it.")
@options.as_json
def import_run(data: str, out: str, as_json: bool, **flags: Any) -> None:
    """Fuse another system's CSV of timed soft decisions into a run.

    \b
    Example:
      fleetfuse import decisions.csv --values scores --out runs/field
    """
    options.show(fleetfuse.import_run(data, out, **flags), as_json=as_json)
