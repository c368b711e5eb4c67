"""Flags that several commands share."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from fusion_core.errors import InputError, quote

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

Command = Callable[..., Any]


def window(command: Command) -> Command:
    for option in (
        click.option("--until", metavar="TIME", help="Only the rounds up to this time."),
        click.option("--since", metavar="TIME", help="ISO 8601 (UTC by default) or Unix seconds."),
        click.option("--rounds", metavar="FIRST:LAST", help="Only these rounds: 500:900, or 500:"),
    ):
        command = option(command)
    return command


def labels(command: Command) -> Command:
    for option in (
        click.option(
            "--label", metavar="COLUMN", help="Their column.  [default: truth, label or state]"
        ),
        click.option("--labels", metavar="CSV", help="What was true, by round or by time."),
    ):
        command = option(command)
    return command


SERVICE = {"auto_envvar_prefix": "FLEETFUSE"}
"""As a command's `context_settings`, it lets FLEETFUSE_NAME stand for --name, and so on."""

fleet = click.option(
    "--fleet",
    metavar="NAME",
    help="It names the topics.  [default: the scenario's, or else default]",
)
prefix = click.option(
    "--prefix",
    metavar="LEVELS",
    default="fleetfuse",
    show_default=True,
    help="The topics' first levels.",
)


def login(command: Command) -> Command:
    """The command gets a Login, less its password."""
    for option in (
        click.option("--password-file", metavar="FILE", help="Or set FLEETFUSE_PASSWORD."),
        click.option("--user", metavar="NAME", help="For a broker that wants a login."),
        click.option("--key", metavar="FILE", help="Its key."),
        click.option("--cert", metavar="FILE", help="This client's certificate."),
        click.option(
            "--ca", metavar="FILE", help="The broker's authority.  [default: the system's]"
        ),
        click.option(
            "--credentials", metavar="FOLDER", help="Holds ca.crt, client.crt and client.key."
        ),
    ):
        command = option(command)
    return command


def connection(command: Command) -> Command:
    """For a command with the settings of SERVICE. It gets `broker`, `prefix` and a Login."""

    def public(context: click.Context, _option: click.Parameter, url: str) -> str:
        from fusion_core.address import Address

        typed = context.get_parameter_source("broker") == click.core.ParameterSource.COMMANDLINE
        if typed and Address.parse(url).password:
            raise InputError(
                "a password in --broker shows in the process list; "
                "use --user with --password-file or FLEETFUSE_PASSWORD"
            )
        context.params["password"] = os.environ.get("FLEETFUSE_PASSWORD")
        return url

    broker = click.option(
        "--broker",
        required=True,
        metavar="URL",
        callback=public,
        help="mqtt://host:port, or mqtts://host:port for TLS.",
    )
    return broker(login(prefix(command)))


def pairs(
    flag: str,
    name: str,
    form: str,
    help: str,
    convert: Callable[[str], object] = str,
    *,
    bare: str | None = None,
    required: bool = False,
) -> Callable[[Command], Command]:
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

    return click.option(
        flag, name, multiple=True, metavar=form, callback=parse, help=help, required=required
    )


def words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def numbers(text: str) -> list[float]:
    return [float(word) for word in words(text)]


def _belief(text: str) -> str | list[float]:
    return text if text.isalpha() else numbers(text)


pin = pairs(
    "--pin", "pin", "NAME[=P1,P2,...]", "Pin to a belief, or to uniform.", _belief, bare="uniform"
)
