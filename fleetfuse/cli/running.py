"""The commands that lead to a run: `scenario`, `fit` and `run`."""

import shlex
from typing import Any

import click

import fleetfuse
from fleetfuse.cli import options
from fusion_core.errors import InputError, quote


@click.command()
@click.argument("scenario", default="paper")
@click.option("--out", metavar="RUN", help="A new folder for the log.  [default: under runs/]")
@click.option("--protocol", type=options.PROTOCOL, help="In place of the scenario's.")
@click.option("--rounds", type=click.IntRange(1), help="In place of the scenario's.")
@click.option("--seed", type=click.IntRange(0), help="In place of the scenario's.")
@click.option("--data", metavar="CSV", help="Stream this recording, one row a round.")
@options.rows
@click.option("--label", metavar="COLUMN", help="The recording's column that holds the truth.")
@click.option("--broker", metavar="URL", help="Use mqtt://host:port, not the embedded broker.")
@click.option("--processes", type=click.IntRange(1), help="Pack the agents into so many processes.")
@options.as_json
def run(scenario: str, as_json: bool, **flags: Any) -> None:
    """Run a fleet over MQTT, log it, and compare it with the theory.

    \b
    Examples:
      fleetfuse run
      fleetfuse run road --protocol symmetric --out runs/road
      fleetfuse run room.toml --data room.csv --rows 1463:
    """
    from fleetfuse.cli.progress import progress_bar
    from fleetfuse.cli.summaries import print_analysis

    with progress_bar("rounds") as on_progress:
        analysis = fleetfuse.run(scenario, on_progress=on_progress, **flags)
    (options.print_json if as_json else print_analysis)(analysis)


@click.command()
@click.argument("name")
@click.option("--out", metavar="FILE", help="Where to write it.  [default: standard output]")
@options.force
def scenario(name: str, out: str | None, force: bool) -> None:
    """Write out a bundled scenario, paper or road, as a commented file to edit.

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
@click.option(
    "--agent",
    "agents",
    required=True,
    multiple=True,
    metavar="NAME=COLUMN,...",
    help="An agent and its columns, which may be patterns. Repeat for each agent.",
)
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="NAME=KIND",
    help="An agent's model: gaussian (default), categorical, poisson, scores or logits.",
)
@options.rows
@click.option("--out", required=True, metavar="SCENARIO", help="The TOML file to write.")
@options.force
@options.as_json
def fit(
    data: str, agents: tuple[str, ...], models: tuple[str, ...], as_json: bool, **flags: Any
) -> None:
    """Learn a scenario from a labelled CSV.

    \b
    Example:
      fleetfuse fit room.csv --label people --agent 'S1=S1_*' --agent door=PIR,sound \\
          --rows 1:1462 --out room.toml
    """
    from fleetfuse.cli.summaries import print_fit

    columns = {
        name: [column.strip() for column in listed.split(",") if column.strip()]
        for name, listed in _pairs("--agent", "NAME=COLUMN,COLUMN", agents).items()
    }
    result = fleetfuse.fit(
        data, agents=columns, models=_pairs("--model", "NAME=KIND", models), **flags
    )
    (options.print_json if as_json else print_fit)(result)
    command = shlex.join(["fleetfuse", "run", flags["out"], "--data", data])
    click.echo(f"Wrote {flags['out']}. Try it on other --rows or data with: {command}", err=True)


def _pairs(flag: str, form: str, values: tuple[str, ...]) -> dict[str, str]:
    pairs = {}
    for value in values:
        name, _, rest = (part.strip() for part in value.partition("="))
        if not name or not rest:
            raise InputError(f"{flag} cannot be {quote(value)}; write {form}")
        if name in pairs:
            raise InputError(f"duplicate name: {flag} gives {quote(name)} twice")
        pairs[name] = rest
    return pairs
