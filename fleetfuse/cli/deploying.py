"""The commands that prepare a secure fleet: `provision`, `revoke`, `acl` and `compose`."""

import shlex
from typing import TYPE_CHECKING, Any

import click

import fleetfuse
from fleetfuse.cli import options, output
from fusion_core.errors import listing

if TYPE_CHECKING:
    from fleetfuse.api.deploying import Deployment

out = click.option(
    "--out", required=True, metavar="FOLDER", help="A new folder, or one to bring up to date."
)
readers = options.repeated(
    "--reader",
    "readers",
    metavar="NAME",
    help="Another system, which may read the decisions.",
)
parties = options.pairs(
    "--party",
    "parties",
    "NAME=NEIGHBOUR,...",
    "A party to causal queries, and those it shares with.",
    options.words,
)


@click.command()
@click.argument("scenario", required=False)
@out
@options.repeated(
    "--host",
    "hosts",
    metavar="NAME_OR_IP",
    help="Where devices reach the broker. They use the first that is given.",
)
@click.option("--port", type=int, metavar="PORT", help="The broker's port.  [default: 8883]")
@click.option("--bind", metavar="IP", help="Where the broker listens.  [default: everywhere]")
@click.option(
    "--period", type=float, metavar="SECONDS", help="The length of a round.  [default: 1.0]"
)
@options.fleet
@click.option("--prefix", metavar="LEVELS", help="The topics' first levels.  [default: fleetfuse]")
@readers
@parties
@options.as_json
def provision(scenario: str | None, as_json: bool, **flags: Any) -> None:
    """Make the certificates, settings and units of a secure fleet.

    Run it again to add agents. It keeps every key, and each flag that you do not give anew.
    Readers and parties need no SCENARIO.

    \b
    Examples:
      fleetfuse provision road --host hub.local --host 192.168.1.10 --out depot
      fleetfuse provision --out depot --reader dashboard
    """
    done = fleetfuse.provision(scenario, **flags)
    if as_json:
        _print_json(done)
        return
    click.echo(f"{done.folder} is a deployment for the broker at {done.broker}.")
    if done.issued:
        click.echo(f"New certificates: {listing(done.issued)}.")
    if "server" in done.changed:
        click.echo(f"The server will log in /var/lib/fleetfuse/{done.log}.")
    if done.changed:
        click.echo(f"Copy each of these folders to its machine: {listing(done.changed)}.")
        click.echo("Where one has an install.sh, run `sudo sh install.sh` there.")
        if "operator" in done.changed:
            operator = shlex.quote(str(done.folder / "operator"))
            click.echo(f"Then see the fleet with: fleetfuse watch --folder {operator}")
    else:
        click.echo("Nothing has changed.")


@click.command()
@click.argument("folder", metavar="FOLDER")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option(
    "--role",
    type=click.Choice(["agent", "server", "operator", "reader", "party"], case_sensitive=False),
    help="Which is meant, if two roles use the name.",
)
@options.as_json
def revoke(folder: str, names: tuple[str, ...], role: str | None, as_json: bool) -> None:
    """Cut off an agent or another client, even while it is connected.

    FOLDER is the --out of `provision` or `compose`. It takes effect when the broker reloads.

    \b
    Example:
      fleetfuse revoke depot bus && sudo sh depot/broker/install.sh
    """
    done = fleetfuse.revoke(folder, names, role=role)
    if as_json:
        _print_json(done)
        return
    click.echo(f"Revoked {listing(done.revoked)}. The broker does not know until it reloads.")
    if done.testbed:
        click.echo(f"Run: {_in(done)} docker compose kill -s HUP broker")
    else:
        click.echo(f"Copy {done.folder / 'broker'} to its machine, and run `sudo sh install.sh`.")


@click.command()
@click.argument("scenario", required=False)
@options.fleet
@options.prefix
@click.option(
    "--user-prefix",
    default="",
    metavar="TEXT",
    help="Put before each user's name, to keep it apart from the broker's other users.",
)
@readers
@parties
def acl(scenario: str | None, **flags: Any) -> None:
    """Print the ACL lines for a Mosquitto that you already run.

    \b
    Example:
      fleetfuse acl road --prefix site/fusion --user-prefix depot- --reader dashboard
    """
    click.echo(fleetfuse.acl(scenario, **flags).encode(), nl=False)  # topics are UTF-8 everywhere


@click.command()
@click.argument("scenario")
@out
@options.period(0.1)
@options.rounds
@click.option(
    "--image",
    default="fleetfuse",
    show_default=True,
    metavar="NAME",
    help="The image of every container but the broker.",
)
@options.as_json
def compose(scenario: str, as_json: bool, **flags: Any) -> None:
    """Write a Docker Compose testbed, with a container for each agent.

    \b
    Example:
      fleetfuse compose road --out testbed --rounds 600
    """
    done = fleetfuse.compose(scenario, **flags)
    if as_json:
        _print_json(done)
        return
    click.echo(f"Wrote {done.folder / 'compose.yaml'}. After `make images`, start it with:")
    click.echo(f"  {_in(done)} docker compose run --rm analysis")
    click.echo(f"The report will be {done.folder / 'results' / f'{done.log}.html'}.")


def _in(done: "Deployment") -> str:
    return f"cd {shlex.quote(str(done.folder))} &&"


def _print_json(done: "Deployment") -> None:
    output.print_json(vars(done) | {"folder": str(done.folder)})
