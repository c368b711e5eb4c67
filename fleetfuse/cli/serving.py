"""The commands of a lasting fleet: `server`, `agent`, `watch` and `intervene`."""

import os
from typing import Any

import click

import fleetfuse
from fleetfuse.cli import options

health = click.option("--health", metavar="FILE", help="Touch it every second while all is well.")


@click.command(context_settings=options.SERVICE)
@click.argument("scenario", envvar="FLEETFUSE_SCENARIO")
@click.option("--out", required=True, metavar="RUN", help="The log. One that exists is continued.")
@click.option("--period", type=float, default=1.0, show_default=True, help="Seconds to a round.")
@click.option("--rounds", type=click.IntRange(1), help="Stop after this round.  [default: never]")
@click.option("--metrics", metavar="[HOST:]PORT", help="For Prometheus; on loopback by default.")
@health
@options.fleet
@options.connection
def server(scenario: str, **flags: Any) -> None:
    """Fuse a fleet's beliefs in real time, until stopped.

    FLEETFUSE_BROKER can stand for --broker, and so on for every flag.

    \b
    Example:
      fleetfuse server road --broker mqtt://127.0.0.1:1883 --out runs/depot --period 0.2
    """
    fleetfuse.serve(scenario, **flags)


@click.command(context_settings=options.SERVICE)
@click.argument("scenario", required=False, envvar="FLEETFUSE_SCENARIO")
@click.option("--name", required=True, help="As it stands in the server's scenario.")
@click.option("--stdin", is_flag=True, help="Read one reading a line, as JSON.")
@click.option("--sensor", metavar="MODULE:FACTORY", help="Take readings from your own code.")
@click.option("--model", metavar="MODULE:FACTORY", help="Weigh readings with your own code.")
@click.option("--logits", is_flag=True, help="The scores are logits, not probabilities.")
@click.option(
    "--max-age", type=float, metavar="SECONDS", help="Drop an older reading.  [default: 10]"
)
@click.option("--every-round", is_flag=True, help="Print each decision, not only a changed one.")
@health
@options.fleet
@options.connection
def agent(scenario: str | None, every_round: bool, **flags: Any) -> None:
    """Join a fleet as one agent, and print its decisions as JSON.

    Without --stdin or --sensor, it emulates the scenario's model. FLEETFUSE_BROKER can stand for
    --broker, and so on for every flag.

    \b
    Examples:
      fleetfuse agent road --name bus --broker mqtt://127.0.0.1:1883
      classify | fleetfuse agent --name bus --broker mqtt://127.0.0.1:1883 --stdin
    """
    if flags["sensor"] is None and flags["model"] is None:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our arrays are tiny
    from fleetfuse.cli.decisions import printer

    with printer(every_round=every_round) as on_decision:
        fleetfuse.serve_agent(scenario, on_decision=on_decision, **flags)


@click.command(context_settings=options.SERVICE)
@click.option("--once", is_flag=True, help="Print one status, and stop.")
@options.as_json
@options.fleet
@options.connection
def watch(once: bool, as_json: bool, **flags: Any) -> None:
    """Show a running fleet: its belief, its agents and their faults.

    \b
    Example:
      fleetfuse watch --broker mqtt://127.0.0.1:1883 --fleet depot
    """
    from fleetfuse.cli.watching import live_view, print_status

    if once or as_json:
        (options.print_json if as_json else print_status)(fleetfuse.status(**flags))
    else:
        with live_view() as on_status:
            fleetfuse.watch(on_status, **flags)


@click.command(context_settings=options.SERVICE)
@options.pin
@click.option("--release", multiple=True, metavar="NAME", help="Take a pin away.")
@options.as_json
@options.fleet
@options.connection
def intervene(as_json: bool, **flags: Any) -> None:
    """Pin or release agents in a running fleet.

    \b
    Examples:
      fleetfuse intervene --broker mqtt://127.0.0.1:1883 --pin bus
      fleetfuse intervene --broker mqtt://127.0.0.1:1883 --release bus
    """
    number = fleetfuse.intervene(**flags)
    if as_json:
        options.print_json({"round": number})
    else:
        click.echo(f"In force, and in the log, from round {number:,}.")
