"""The commands that lead to a run: `scenario`, `fit` and `run`."""

import os
import shlex
from pathlib import Path
from typing import Any

import click

import fleetfuse
from fleetfuse.cli import options


@click.command()
@click.argument("scenario", default="paper")
@click.option("--out", metavar="RUN", help="A new folder for the log.  [default: under runs/]")
@click.option("--protocol", type=options.PROTOCOL, help="In place of the scenario's.")
@options.rounds
@options.seed
@click.option("--data", metavar="CSV", help="Stream this recording, one row a round.")
@options.rows
@click.option("--label", metavar="COLUMN", help="The recording's column that holds the truth.")
@click.option("--broker", metavar="URL", help="Use mqtt://host:port, not the embedded broker.")
@click.option("--processes", type=click.IntRange(1), help="Pack the agents into so many processes.")
@click.option("--period", type=float, metavar="SECONDS", help="Real-time rounds, not lockstep.")
@click.option("--report/--no-report", default=True, help="Write report.html beside the log.")
@options.as_json
def run(scenario: str, as_json: bool, **flags: Any) -> None:
    """Run a fleet over MQTT, log it, and compare it with the theory.

    \b
    Examples:
      fleetfuse run
      fleetfuse run road --protocol symmetric --out runs/road
      fleetfuse run room.toml --data room.csv --rows 1463:
    """
    from fleetfuse.api.running import REPORT_NAME
    from fleetfuse.cli.progress import progress_bar

    if "@" in (flags["broker"] or ""):
        flags["password"] = os.environ.get("FLEETFUSE_PASSWORD")
    with progress_bar("rounds") as on_progress:
        analysis = fleetfuse.run(scenario, on_progress=on_progress, **flags)
    options.show(analysis, as_json=as_json)
    if flags["report"] and not as_json:
        click.echo(f"Report: {Path(analysis.run, REPORT_NAME)}")


@click.command()
@click.argument("name")
@click.option("--out", metavar="FILE", help="Where to write it.  [default: standard output]")
@options.force
def scenario(name: str, out: str | None, force: bool) -> None:
    """Write out `paper` or `road` as a commented file to edit.

    \b
    Example:
      fleetfuse scenario road --out my-road.toml
    """
    text = fleetfuse.write_scenario(name, out, force=force)
    if out is None:
        click.echo(text.encode(), nl=False)
    else:
        click.echo(f"Wrote {out}. Run it with: fleetfuse run {shlex.quote(out)}", err=True)


@click.command()
@click.argument("data", metavar="CSV")
@click.option("--label", required=True, metavar="COLUMN", help="The column that holds the truth.")
@options.pairs(
    "--agent",
    "agents",
    "NAME=COLUMN,...",
    "An agent and its columns, which may be patterns. Repeat for each agent.",
    options.words,
    required=True,
)
@options.pairs(
    "--model", "models", "NAME=KIND", "gaussian (default), categorical, poisson, scores or logits."
)
@options.forgetting
@options.rows
@click.option("--out", required=True, metavar="SCENARIO", help="The TOML file to write.")
@options.force
@options.as_json
def fit(data: str, as_json: bool, **flags: Any) -> None:
    """Learn a scenario from a labelled CSV.

    \b
    Example:
      fleetfuse fit room.csv --label people --agent 'S1=S1_*' --agent door=PIR,sound \\
          --rows 1:1462 --out room.toml
    """
    from fleetfuse.cli.summaries import print_fit

    result = fleetfuse.fit(data, **flags)
    (options.print_json if as_json else print_fit)(result)
    command = shlex.join(["fleetfuse", "run", flags["out"], "--data", data])
    click.echo(f"Wrote {flags['out']}. Try it on other --rows or data with: {command}", err=True)
