"""The flags that say where a broker is and how to log in, and the places they may come from."""

import os
from functools import wraps
from pathlib import Path
from typing import Any

import click

from fleetfuse.cli import options
from fusion_core.errors import FleetfuseError, InputError

SERVICE = {"auto_envvar_prefix": "FLEETFUSE"}
"""As a command's `context_settings`, it lets FLEETFUSE_NAME stand for --name, and so on."""

_FOLDER = f"{__name__}.folder"


def _enter(context: click.Context, _option: click.Parameter, folder: str | None) -> None:
    from fleetfuse.deploy.variables import variables_in

    if folder is not None:
        try:
            os.environ.update(variables_in(Path(folder)))
            os.chdir(folder)
        except OSError as error:
            raise InputError(f"{folder}: cannot use the folder: {error.strerror}") from None
        context.meta[_FOLDER] = folder


def note_folder(context: click.Context, error: FleetfuseError) -> None:
    """A file that is missing under --folder may well be there where the command was typed."""
    if _FOLDER in context.meta and "no such file" in str(error).lower():
        error.add_note(f"with --folder, a relative path starts from {context.meta[_FOLDER]}")


def _without_password(context: click.Context, _option: click.Parameter, url: str) -> str:
    from fusion_core.address import Address

    typed = context.get_parameter_source("broker") == click.core.ParameterSource.COMMANDLINE
    if typed and Address.parse(url).password:
        raise InputError(
            "a password in --broker shows in the process list; "
            "use --user with --password-file or FLEETFUSE_PASSWORD"
        )
    return url


def _with_password(command: options.Command) -> options.Command:
    """The variable may have been set for another broker, so it counts only beside a user name."""

    @wraps(command)
    def call(**flags: Any) -> None:
        if flags["user"] or "@" in (flags["broker"] or ""):
            flags["password"] = os.environ.get("FLEETFUSE_PASSWORD")
        command(**flags)

    return call


login = options.together(
    click.option(
        "--credentials", metavar="FOLDER", help="Holds ca.crt, client.crt and client.key."
    ),
    click.option("--ca", metavar="FILE", help="The broker's authority.  [default: the system's]"),
    click.option("--cert", metavar="FILE", help="This client's certificate."),
    click.option("--key", metavar="FILE", help="Its key."),
    click.option("--user", metavar="NAME", help="For a broker that wants a login."),
    click.option("--password-file", metavar="FILE", help="Or set FLEETFUSE_PASSWORD."),
    _with_password,
)
"""For a command that has a --broker. It gets a Login."""

connection = options.together(
    click.option(
        "--folder",
        metavar="FOLDER",
        is_eager=True,
        expose_value=False,
        callback=_enter,
        help="Run in this provisioned folder, with the settings in its fleetfuse.env and "
        "local.env. Relative paths then start there.",
    ),
    click.option(
        "--broker",
        required=True,
        metavar="URL",
        callback=_without_password,
        help="mqtt://host:port, or mqtts://host:port for TLS.",
    ),
    options.fleet,
    options.prefix,
    login,
)
"""For a command with the settings of SERVICE."""
