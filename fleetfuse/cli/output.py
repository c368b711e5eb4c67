"""A result on standard output, as JSON or for people."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from fleetfuse import Analysis


def print_json(result: object) -> None:
    """Strict JSON: a number that is infinite or unknown becomes null."""
    import msgspec

    click.echo(msgspec.json.format(msgspec.json.encode(result), indent=2))


def show(analysis: "Analysis", *, as_json: bool) -> None:
    if as_json:
        print_json(analysis)
    else:
        from fleetfuse.cli.summaries import print_analysis

        print_analysis(analysis)
