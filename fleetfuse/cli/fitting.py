"""The `fit` command."""

import shlex
from typing import Any

import click

import fleetfuse
from fleetfuse.cli import options, output


@click.command()
@click.argument("data", metavar="CSV")
@click.option("--label", required=True, metavar="COLUMN", help="The column that holds the truth.")
@options.pairs(
    "--agent",
    "agents",
    "NAME=COLUMN,...",
    "An agent and its columns, which may be patterns.",
    options.words,
    required=True,
)
@options.pairs(
    "--model",
    "models",
    "NAME=KIND",
    "gaussian, categorical, poisson, scores or logits.  [default: gaussian]",
)
@options.forgetting
@options.rows
@click.option("--out", required=True, metavar="FILE.toml", help="The scenario to write.")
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
    (output.print_json if as_json else print_fit)(result)
    command = shlex.join(["fleetfuse", "run", flags["out"], "--data", data])
    click.echo(f"Wrote {flags['out']}. Try it on other --rows or data with: {command}", err=True)
