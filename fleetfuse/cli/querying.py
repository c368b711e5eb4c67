"""The commands for causal queries across parties: `identify`, `party` and `ask`."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

import fleetfuse
from fleetfuse.cli import options, output
from fleetfuse.cli.connecting import SERVICE, connection
from fleetfuse.cli.progress import progress_bar

if TYPE_CHECKING:
    from causal_parties import Answer

query = options.together(
    options.repeated(
        "--outcome",
        required=True,
        metavar="Y",
        help="The variable asked about; several give a joint distribution.",
    ),
    options.pairs("--do", "do", "X=VALUE", "The treatment.", bare=" "),
    options.pairs("--given", "given", "Z=VALUE", "Evidence.", bare=" "),
    options.pairs(
        "--versus",
        "versus",
        "X=VALUE",
        "Contrast with a second treatment: --do with these values changed.",
    ),
    click.option(
        "--check",
        is_flag=True,
        help="Use the diagrams alone, without data. Values may then be left out.",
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
        "--seed", type=int, default=1, show_default=True, metavar="N", help="Of the replicates."
    ),
    click.option(
        "--timeout",
        type=float,
        default=10,
        show_default=True,
        metavar="SECONDS",
        help="A party that is silent for so long ends the query.",
    ),
    options.as_json,
)


@click.command()
@click.argument("parties", metavar="PARTY.toml...", nargs=-1, required=True)
@query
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


@click.command(context_settings=SERVICE)
@click.argument("file", metavar="PARTY.toml")
@connection
def party(file: str, **flags: Any) -> None:
    """Serve one party's share of other parties' queries.

    It reads its data once, and serves until stopped.

    \b
    Examples:
      fleetfuse party operator.toml --broker mqtt://127.0.0.1:1883
      fleetfuse party operator.toml --folder .
    """
    logging.getLogger("fleetfuse").setLevel(logging.INFO)
    fleetfuse.serve_party(file, **flags)


@click.command(context_settings=SERVICE)
@click.argument("file", metavar="PARTY.toml")
@query
@connection
def ask(file: str, as_json: bool, **flags: Any) -> None:
    """Put a causal query from one party to the others.

    Each of the others must be running `fleetfuse party`.

    \b
    Example:
      fleetfuse ask maker.toml --broker mqtt://127.0.0.1:1883 --outcome incident --do assist=on
    """
    _answer(lambda **more: fleetfuse.ask(file, **flags, **more), as_json=as_json)


def _answer(put: Callable[..., "Answer"], *, as_json: bool) -> None:
    from fleetfuse.cli.answers import print_answer

    with progress_bar("replicates") as on_progress:
        answer = put(on_progress=on_progress)
    (output.print_json if as_json else print_answer)(answer)
