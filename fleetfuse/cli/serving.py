"""The commands of a lasting fleet: `server`, `agent`, `watch` and `intervene`."""

import os
from typing import Any

import click

import fleetfuse
from fleetfuse.cli import options, output
from fleetfuse.cli.connecting import SERVICE, connection

health = click.option(
    "--health", metavar="FILE", help="A file to touch every second while all is well."
)


@click.command(context_settings=SERVICE)
@click.argument("scenario", envvar="FLEETFUSE_SCENARIO")
@click.option(
    "--out",
    required=True,
    metavar="RUN",
    help="The folder of the log. One that exists is continued.",
)
@options.period(1.0)
@click.option(
    "--rounds",
    type=click.IntRange(1),
    metavar="N",
    help="Stop after this round, and so do the agents.  [default: never]",
)
@click.option(
    "--metrics",
    metavar="[HOST:]PORT",
    help="Serve metrics for Prometheus, on loopback unless a host is given.",
)
@health
@connection
def server(scenario: str, **flags: Any) -> None:
    """Fuse a fleet's beliefs in real time, until stopped.

    The SCENARIO needs only the hypotheses and the agents' names. FLEETFUSE_BROKER can stand for
    --broker, and so on for every flag.

    \b
    Examples:
      fleetfuse server road --broker mqtt://127.0.0.1:1883 --out runs/depot --period 0.2
      fleetfuse server --folder depot/server
    """
    fleetfuse.serve(scenario, **flags)


@click.command(context_settings=SERVICE)
@click.argument("scenario", required=False, envvar="FLEETFUSE_SCENARIO")
@click.option(
    "--name", required=True, metavar="NAME", help="The agent's name in the server's scenario."
)
@click.option(
    "--stdin", is_flag=True, help="Take readings from standard input, one a line, as JSON."
)
@click.option(
    "--sensor",
    metavar="MODULE:FACTORY",
    help="Take readings from your own code, which yields them or returns a function for one.",
)
@click.option(
    "--model",
    metavar="MODULE:FACTORY",
    help="Your own code, which returns a function from a reading to log-likelihoods by name.",
)
@click.option("--logits", is_flag=True, help="The scores are logits, not probabilities.")
@click.option(
    "--max-age",
    type=float,
    metavar="SECONDS",
    help="Drop a reading that is older.  [default: 10, or three periods if longer]",
)
@click.option("--every-round", is_flag=True, help="Print each decision, not only a changed one.")
@health
@connection
def agent(scenario: str | None, every_round: bool, **flags: Any) -> None:
    """Join a fleet as one agent, and print its decisions as JSON.

    Without --stdin or --sensor, it emulates the scenario's model. FLEETFUSE_BROKER can stand for
    --broker, and so on for every flag.

    \b
    Examples:
      fleetfuse agent road --name bus --broker mqtt://127.0.0.1:1883
      classify | fleetfuse agent --name bus --broker mqtt://127.0.0.1:1883 --stdin
      fleetfuse agent --name bus --broker mqtt://127.0.0.1:1883 --sensor camera:readings
    """
    if flags["sensor"] is None and flags["model"] is None:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our arrays are tiny
    from fleetfuse.cli.decisions import printer

    with printer(every_round=every_round) as on_decision:
        fleetfuse.serve_agent(scenario, on_decision=on_decision, **flags)


@click.command(context_settings=SERVICE)
@click.option("--once", is_flag=True, help="Print one status, and stop.")
@click.option("--json", "as_json", is_flag=True, help="Print one status as JSON, and stop.")
@connection
def watch(once: bool, as_json: bool, **flags: Any) -> None:
    """Show a running fleet: its belief, its agents and their faults.

    \b
    Examples:
      fleetfuse watch --broker mqtt://127.0.0.1:1883 --fleet depot
      fleetfuse watch --folder depot/operator --once
    """
    from fleetfuse.cli.watching import live_view, print_status

    if once or as_json:
        (output.print_json if as_json else print_status)(fleetfuse.status(**flags))
    else:
        with live_view() as on_status:
            fleetfuse.watch(on_status, **flags)


@click.command(context_settings=SERVICE)
@options.pin
@options.repeated("--release", metavar="NAME", help="Take away an agent's pin.")
@options.as_json
@connection
def intervene(as_json: bool, **flags: Any) -> None:
    """Pin or release agents in a running fleet.

    All the changes take effect in one round. It returns once that round is in the log.

    \b
    Examples:
      fleetfuse intervene --broker mqtt://127.0.0.1:1883 --pin bus
      fleetfuse intervene --folder depot/operator --release bus
    """
    number = fleetfuse.intervene(**flags)
    if as_json:
        output.print_json({"round": number})
    else:
        click.echo(f"In force, and in the log, from round {number:,}.")
