"""The `fleetfuse` command. Each subcommand parses its flags, calls the API and prints the result.

Heavy imports wait until a subcommand runs, so that `--help` answers at once.
"""

import io
import logging
import sys

import click

from fleetfuse.cli.analyzing import analyze, export, import_run, replay, report
from fleetfuse.cli.deploying import acl, compose, provision, revoke
from fleetfuse.cli.querying import ask, identify, party
from fleetfuse.cli.running import fit, run, scenario
from fleetfuse.cli.serving import agent, intervene, server, watch
from fleetfuse.cli.studying import balance, reproduce, simulate, sweep, theory
from fusion_core.errors import FleetfuseError, InputError


class _Commands(click.Group):
    """Lists the commands in the order of use, and ends each failure with one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (FleetfuseError, KeyboardInterrupt) as error:
            parts = [str(error) or "interrupted", *getattr(error, "__notes__", [])]
            click.echo(f"error: {'; '.join(parts)}", err=True)
            ctx.exit(2 if isinstance(error, InputError) else 1)
        except click.UsageError as error:
            click.echo(f"error: {error.format_message()}", err=True)
            ctx.exit(2)


@click.group(
    cls=_Commands,
    commands=[
        *[run, scenario, fit],
        *[server, agent, watch, intervene],
        *[provision, revoke, acl, compose],
        *[analyze, report, replay, export, import_run],
        *[theory, balance, simulate, sweep, reproduce],
        *[identify, party, ask],
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="fleetfuse")
def main() -> None:
    """Fuse the beliefs of a fleet over MQTT, and measure how much each agent sways the decision.

    Start with `fleetfuse run`. Wherever a command takes a SCENARIO, give a TOML file or the name
    of a bundled one: paper or road.
    """
    notices = logging.getLogger("fleetfuse")
    if not notices.handlers:
        notices.addHandler(logging.StreamHandler())
        notices.handlers[0].setFormatter(logging.Formatter("note: %(message)s"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
