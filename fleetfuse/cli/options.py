"""Flags that several commands share."""

import click

PROTOCOL = click.Choice(["synchronous", "asymmetric", "symmetric"], case_sensitive=False)

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
force = click.option("--force", is_flag=True, help="Replace the file if it exists.")
rows = click.option(
    "--rows", metavar="FIRST:LAST", help="Only these rows of data, from 1: 1:500, or 501:"
)
protocols = click.option(
    "--protocol",
    "protocols",
    type=PROTOCOL,
    multiple=True,
    help="Repeat for several.  [default: all]",
)
idle = click.option(
    "--idle",
    type=click.Choice(["silent", "uniform"], case_sensitive=False),
    help="What a pinned agent does when it is not due to speak; uniform gives the paper's eq. 13.",
)


def print_json(result: object) -> None:
    """Strict JSON: a number that is infinite or unknown becomes null."""
    import msgspec

    click.echo(msgspec.json.format(msgspec.json.encode(result), indent=2))
