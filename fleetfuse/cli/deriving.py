"""The commands that lead to a run with no broker: `replay` and `import`."""

from typing import Any

import click

import fleetfuse
from fleetfuse.cli import options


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
