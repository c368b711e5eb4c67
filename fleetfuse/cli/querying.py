"""The commands for causal queries across parties: `identify`, `party` and `ask`."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

import fleetfuse
from fleetfuse.cli import options, output
from fleetfuse.cli.progress import progress_bar

if TYPE_CHECKING:
    from causal_parties import Answer


def _query(command: options.Command) -> options.Command:
    for option in (
        options.as_json,
        click.option(
            "--timeout",
            type=float,
            default=10,
            show_default=True,
            metavar="SECONDS",
            help="A party that is silent for so long ends the query.",
        ),
        click.option(
            "--seed",
            type=int,
            default=1,
            show_default=True,
            metavar="N",
            help="The seed of the replicates.",
        ),
        click.option(
            "--replicates",
            type=int,
            default=1000,
            show_default=True,
            metavar="N",
            help="Bootstrap draws for the intervals; 0 gives none.",
        ),
        click.option(
            "--check",
            is_flag=True,
            help="Use the diagrams alone, without data. Values may then be left out.",
        ),
        options.pairs(
            "--versus",
            "versus",
            "X=VALUE",
            "Contrast with a second treatment: --do with these values changed.",
        ),
        options.pairs("--given", "given", "Z=VALUE", "Evidence. Repeat for several.", bare=" "),
        options.pairs("--do", "do", "X=VALUE", "The treatment. Repeat for several.", bare=" "),
        click.option(
            "--outcome",
            multiple=True,
            required=True,
            metavar="Y",
            help="The variable asked about. Repeat for a joint distribution.",
        ),
    ):
        command = option(command)
    return command


@click.command()
@click.argument("parties", metavar="PARTY.toml...", nargs=-1, required=True)
@_query
@click.option("--in-process", is_flag=True, help="Start no broker and no process; it is quicker.")
def identify(parties: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Answer a causal query from parties on this machine.

    Each party runs as its own process, on the embedded broker. The first one asks.

    \b
    Examples:
      fleetfuse identify maker.toml operator.toml --outcome incident --do assist --check
      fleetfuse identify maker.toml operator.toml --outcome incident --do assist=on \\
          --versus assist=off
    """
    _answer(lambda **more: fleetfuse.identify(parties, **flags, **more), as_json=as_json)


@click.command(context_settings=options.SERVICE)
@click.argument("file", metavar="PARTY.toml")
@options.connection
@options.fleet
def party(file: str, **flags: Any) -> None:
    """Serve one party's share of other parties' queries.

    It reads its data once, and serves until stopped.

    \b
    Example:
      fleetfuse party operator.toml --broker mqtts://hub.example:8883 --credentials operator
    """
    logging.getLogger("fleetfuse").setLevel(logging.INFO)
    fleetfuse.serve_party(file, **flags)


@click.command(context_settings=options.SERVICE)
@click.argument("file", metavar="PARTY.toml")
@_query
@options.connection
@options.fleet
def ask(file: str, as_json: bool, **flags: Any) -> None:
    """Put a causal query from one party to the others.

    Each of the others must be running `fleetfuse party`.

    \b
    Example:
      fleetfuse ask maker.toml --broker mqtts://hub.example:8883 --credentials maker \\
          --outcome incident --do assist=on
    """
    _answer(lambda **more: fleetfuse.ask(file, **flags, **more), as_json=as_json)


def _answer(put: Callable[..., "Answer"], *, as_json: bool) -> None:
    from fleetfuse.cli.answers import print_answer

    with progress_bar("replicates") as on_progress:
        answer = put(on_progress=on_progress)
    (output.print_json if as_json else print_answer)(answer)
