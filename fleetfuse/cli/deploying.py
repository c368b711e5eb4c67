"""The commands that prepare a secure fleet: `provision`, `revoke`, `acl` and `compose`."""

import shlex
from typing import TYPE_CHECKING, Any

import click

import fleetfuse
from fleetfuse.cli import options
from fusion_core.errors import listing

if TYPE_CHECKING:
    from fleetfuse.api.deploying import Deployment

readers = click.option(
    "--reader", "readers", multiple=True, metavar="NAME", help="A system that reads the decisions."
)
parties = options.pairs(
    "--party", "parties", "NAME=NEIGHBOUR,...", "A party to causal queries.", options.words
)


@click.command()
@click.argument("scenario", required=False)
@click.option("--out", required=True, metavar="DIR", help="One that exists is brought up to date.")
@click.option(
    "--host", "hosts", multiple=True, metavar="NAME_OR_IP", help="Where devices reach the broker."
)
@click.option("--port", type=int, help="The broker's.  [default: 8883]")
@click.option("--bind", metavar="IP", help="Where the broker listens.  [default: everywhere]")
@click.option("--period", type=float, help="Seconds to a round.  [default: 1]")
@options.fleet
@click.option("--prefix", help="The topics' first levels.  [default: fleetfuse]")
@readers
@parties
@options.as_json
def provision(scenario: str | None, as_json: bool, **flags: Any) -> None:
    """Make the certificates, settings and units of a secure fleet.

    Run it again to add agents. It keeps every key, and each flag that you do not give anew. Repeat
    --host, --reader and --party for several.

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
    else:
        click.echo("Nothing has changed.")


@click.command()
@click.argument("folder", metavar="DIR")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option(
    "--role",
    type=click.Choice(["agent", "server", "operator", "reader", "party"], case_sensitive=False),
    help="For a name that two roles use.",
)
@options.as_json
def revoke(folder: str, names: tuple[str, ...], role: str | None, as_json: bool) -> None:
    """Cut off an agent or another client, even while it is connected.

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
@click.option("--user-prefix", default="", metavar="TEXT", help="It starts each user's name.")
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
@click.option("--out", required=True, metavar="DIR", help="One that exists is brought up to date.")
@click.option("--period", type=float, default=0.1, show_default=True, help="Seconds to a round.")
@options.rounds
@click.option("--image", default="fleetfuse", show_default=True, help="For all but the broker.")
def compose(scenario: str, **flags: Any) -> None:
    """Write a Docker Compose testbed, with a container for each agent.

    \b
    Example:
      fleetfuse compose road --out testbed --rounds 600
    """
    done = fleetfuse.compose(scenario, **flags)
    click.echo(f"Wrote {done.folder / 'compose.yaml'}. After `make images`, start it with:")
    click.echo(f"  {_in(done)} docker compose run --rm analysis")
    click.echo(f"The report will be {done.folder / 'results' / f'{done.log}.html'}.")


def _in(done: "Deployment") -> str:
    return f"cd {shlex.quote(str(done.folder))} &&"


def _print_json(done: "Deployment") -> None:
    options.print_json(vars(done) | {"folder": str(done.folder)})
