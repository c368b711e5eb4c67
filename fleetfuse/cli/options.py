"""Flags that several commands share."""

from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from typing import Any

import click

from fusion_core.errors import InputError, quote

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def together(*options: Decorator) -> Decorator:
    """Several flags as one decorator, in the order in which the help lists them."""
    return lambda command: reduce(lambda done, option: option(done), reversed(options), command)


def repeated(*names: str, help: str, **settings: Any) -> Decorator:
    words, gap, default = help.partition("  [")
    return click.option(
        *names, multiple=True, help=f"{words} Repeatable.{gap}{default}", **settings
    )


PROTOCOL = click.Choice(["synchronous", "asymmetric", "symmetric"], case_sensitive=False)

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
force = click.option("--force", is_flag=True, help="Replace what is already there.")
rows = click.option(
    "--rows", metavar="FIRST:LAST", help="Only these rows of data, from 1: 1:500, or 501:"
)
protocols = repeated(
    "--protocol", "protocols", type=PROTOCOL, help="Keep to this protocol.  [default: all]"
)
idle = click.option(
    "--idle",
    type=click.Choice(["silent", "uniform"], case_sensitive=False),
    help="What a pinned agent does when it is not due to speak; uniform gives the paper's eq. 13.",
)

trials = click.option(
    "--trials",
    type=click.IntRange(1),
    default=1000,
    metavar="N",
    show_default=True,
    help="Independent runs to average.",
)
rounds = click.option(
    "--rounds", type=click.IntRange(1), metavar="N", help="In place of the scenario's."
)
seed = click.option(
    "--seed", type=click.IntRange(0), metavar="N", help="In place of the scenario's."
)
workers = click.option(
    "--workers",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="How many compute at once.  [default: one a core]",
)
new_run = click.option("--out", required=True, metavar="RUN", help="A new folder for the log.")
forgetting = click.option(
    "--forgetting",
    type=click.FloatRange(0, 1),
    metavar="SHARE",
    help="The share of old evidence dropped each round.",
)

pooling = click.option(
    "--pooling",
    type=click.Choice(["geometric", "arithmetic", "median"], case_sensitive=False),
    help="How the server combines beliefs.",
)
guard = click.option("--guard/--no-guard", default=None, help="Set aside agents that lie or fail.")

window = together(
    click.option("--rounds", metavar="FIRST:LAST", help="Only these rounds: 500:900, or 500:"),
    click.option(
        "--since",
        metavar="TIME",
        help="Only the rounds from this time: ISO 8601 (UTC by default) or Unix seconds.",
    ),
    click.option("--until", metavar="TIME", help="Only the rounds up to this time."),
)
labels = together(
    click.option("--labels", metavar="CSV", help="What was true, by round or by time."),
    click.option(
        "--label", metavar="COLUMN", help="Their column.  [default: truth, label or state]"
    ),
)

fleet = click.option(
    "--fleet",
    metavar="NAME",
    help="It names the topics.  [default: a SCENARIO's own, or else default]",
)
prefix = click.option(
    "--prefix",
    metavar="LEVELS",
    default="fleetfuse",
    show_default=True,
    help="The topics' first levels.",
)


def period(default: float) -> Decorator:
    return click.option(
        "--period",
        type=float,
        default=default,
        show_default=True,
        metavar="SECONDS",
        help="The length of a round.",
    )


def pairs(
    flag: str,
    name: str,
    form: str,
    help: str,
    convert: Callable[[str], object] = str,
    *,
    bare: str | None = None,
    required: bool = False,
) -> Decorator:
    """A flag repeated as NAME=VALUE, which gives a dict. `bare` is the value of NAME alone."""

    def parse(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> object:
        found = {}
        for text in given:
            key, _, value = (part.strip() for part in text.partition("="))
            if key in found:
                raise InputError(f"duplicate name: {flag} gives {quote(key)} twice")
            with suppress(ValueError):
                if key and (value or bare):
                    found[key] = convert(value) if value else bare
            if key not in found:
                raise InputError(f"{flag} cannot be {quote(text)}; write {form}")
        return found

    return repeated(flag, name, metavar=form, callback=parse, help=help, required=required)


def words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def numbers(text: str) -> list[float]:
    return [float(word) for word in words(text)]


def _belief(text: str) -> str | list[float]:
    return text if text.isalpha() else numbers(text)


pin = pairs(
    "--pin", "pin", "NAME[=P1,P2,...]", "Pin to a belief, or to uniform.", _belief, bare="uniform"
)
