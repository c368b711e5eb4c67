"""The commands that lead to a run with no broker: `replay` and `import`."""

from typing import Any

import click

import fleetfuse
from fleetfuse.cli import options, output
from fleetfuse.cli.progress import progress_bar


@click.command()
@click.argument("run")
@options.new_run
@options.pin
@options.pairs(
    "--log-pin",
    "log_pin",
    "NAME=L1,L2,...",
    "Pin to a belief that is given in logarithms, for extremes.",
    options.numbers,
)
@options.idle
@options.repeated("--release", metavar="NAME", help="Take away a pin that the run had.")
@options.repeated("--mute", metavar="NAME", help="Make an agent absent.")
@options.pairs(
    "--weight",
    "weight",
    "NAME=WEIGHT",
    "An agent's weight, as it would stand in the scenario.",
    float,
)
@options.window
@options.pairs(
    "--participation",
    "participation",
    "NAME=P",
    "An agent's chance of speaking, which can only be lowered.",
    float,
)
@click.option(
    "--protocol",
    type=options.PROTOCOL,
    help="In place of the run's, if everyone spoke in every round of it.",
)
@options.forgetting
@options.pooling
@options.guard
@options.as_json
def replay(run: str, out: str, as_json: bool, **flags: Any) -> None:
    """Ask what would have happened, and get the answer as a new run.

    A NAME is that of an agent or a group, or a pattern. Pins, releases, mutes and weights hold in
    the given rounds or times, or else throughout. The other changes hold throughout. Whatever no
    flag changes stays as it was in the run.

    \b
    Examples:
      fleetfuse replay runs/road --mute bus --out runs/no-bus
      fleetfuse replay runs/road --pin car=0.98,0.01,0.01 --rounds 1101:1600 --out runs/lie
      fleetfuse replay runs/lie --guard --out runs/guarded
    """
    with progress_bar("rounds") as on_progress:
        analysis = fleetfuse.replay(run, out, on_progress=on_progress, **flags)
    output.show(analysis, as_json=as_json)


@click.command("import")
@click.argument("data", metavar="CSV")
@options.new_run
@click.option(
    "--values",
    type=click.Choice(["scores", "posteriors"], case_sensitive=False),
    help="Whether each value comes from one observation, or is a running posterior with its prior "
    "beside it. Only fleetfuse's own export of uplinks can do without this.",
)
@click.option("--logs", is_flag=True, help="The values are logarithms or logits.")
@click.option(
    "--hypotheses",
    type=options.words,
    metavar="A,B,...",
    help="The states, as the columns' names end in them.  [default: found in the header]",
)
@click.option(
    "--probability",
    type=options.words,
    default="",
    metavar="COLUMN,...",
    help="Where the file has only the probability of the second of two --hypotheses: its "
    "column, or one for each agent. Patterns work too.",
)
@click.option(
    "--prior",
    type=options.numbers,
    metavar="P1,P2,...",
    help="The classifiers' training prior, in the order of --hypotheses.  [default: uniform]",
)
@click.option(
    "--time",
    metavar="COLUMN",
    help="The column of times.  [default: time, timestamp, datetime, date, ts or t]",
)
@click.option(
    "--agent",
    metavar="COLUMN",
    help="The column that names the agent.  "
    "[default: agent, device, sensor, node, vehicle or source]",
)
@click.option(
    "--label", metavar="COLUMN", help="The column that holds the truth.  [default: truth]"
)
@click.option(
    "--period",
    type=float,
    metavar="SECONDS",
    help="The length of a round.  [default: found from the rounds or times]",
)
@options.pairs(
    "--weight",
    "weight",
    "NAME=WEIGHT",
    "An agent's weight, where each of the others has 1.",
    float,
)
@options.forgetting
@click.option(
    "--scenario",
    metavar="SCENARIO",
    help="Take the hypotheses, weights, protocol, pins and models from it.",
)
@options.as_json
def import_run(data: str, out: str, as_json: bool, **flags: Any) -> None:
    """Fuse another system's CSV of timed soft decisions into a run.

    \b
    Examples:
      fleetfuse import decisions.csv --values scores --out runs/field
      fleetfuse import alarms.csv --values scores --hypotheses calm,fire --probability score \\
          --out runs/alarms
    """
    with progress_bar("rounds") as on_progress:
        analysis = fleetfuse.import_run(data, out, on_progress=on_progress, **flags)
    output.show(analysis, as_json=as_json)
