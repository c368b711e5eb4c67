"""The commands that lead to a run: `scenario` and `run`."""

import shlex
from pathlib import Path
from typing import Any

import click

import fleetfuse
from fleetfuse.cli import options, output
from fleetfuse.cli.connecting import login
from fleetfuse.cli.progress import progress_bar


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
@login
@click.option(
    "--processes",
    type=click.IntRange(1),
    metavar="N",
    help="Pack the agents into so many processes.  [default: one each; past 64, one a core]",
)
@click.option("--period", type=float, metavar="SECONDS", help="Real-time rounds, not lockstep.")
@click.option(
    "--report/--no-report", default=True, help="Write report.html beside the log.  [default: on]"
)
@options.as_json
def run(scenario: str, as_json: bool, **flags: Any) -> None:
    """Run a fleet over MQTT, log it, and compare it with the theory.

    Without a SCENARIO, it runs `paper`.

    \b
    Examples:
      fleetfuse run
      fleetfuse run road --protocol symmetric --out runs/road
      fleetfuse run room.toml --data room.csv --rows 1463:
    """
    from fleetfuse.api.running import REPORT_NAME

    with progress_bar("rounds", at_once=True) as on_progress:
        analysis = fleetfuse.run(scenario, on_progress=on_progress, **flags)
    output.show(analysis, as_json=as_json)
    if flags["report"] and not as_json:
        click.echo(f"Report: {Path(analysis.run, REPORT_NAME)}")


@click.command()
@click.argument("name")
@click.option("--out", metavar="FILE.toml", help="The file to write.  [default: standard output]")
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
