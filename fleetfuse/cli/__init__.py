"""The `fleetfuse` command. Each subcommand parses its flags, calls the API and prints the result.

Heavy imports wait until a subcommand runs, so that `--help` answers at once.
"""

import io
import logging
import sys
from typing import NamedTuple, TextIO

import click

from fleetfuse.cli.analyzing import analyze, export, report
from fleetfuse.cli.connecting import note_folder
from fleetfuse.cli.deploying import acl, compose, provision, revoke
from fleetfuse.cli.deriving import import_run, replay
from fleetfuse.cli.fitting import fit
from fleetfuse.cli.querying import ask, identify, party
from fleetfuse.cli.running import run, scenario
from fleetfuse.cli.serving import agent, intervene, server, watch
from fleetfuse.cli.studying import balance, reproduce, simulate, sweep, theory
from fusion_core.errors import FleetfuseError, InputError


class Task(NamedTuple):
    title: str
    commands: list[click.Command]
    example: str


TASKS = [
    Task("Run a fleet on this machine", [run, scenario, fit], "run road --out runs/road"),
    Task(
        "Find who sways the decision",
        [analyze, report, replay, export, import_run],
        "replay runs/road --mute bus --out runs/no-bus",
    ),
    Task(
        "Predict and plan",
        [theory, balance, simulate, sweep, reproduce],
        "balance paper --out fair.toml",
    ),
    Task(
        "Run a fleet in the field",
        [server, agent, watch, intervene],
        "server road --broker mqtt://127.0.0.1:1883 --out runs/depot",
    ),
    Task(
        "Secure it, or put it in containers",
        [provision, revoke, acl, compose],
        "provision road --host hub.local --out depot",
    ),
    Task(
        "Ask causal questions across parties",
        [identify, party, ask],
        "identify maker.toml operator.toml --outcome claim --do assist=on",
    ),
]


def _variable_for(error: click.UsageError) -> str:
    """A service's missing flag may come from the environment too."""
    prefix = error.ctx and error.ctx.auto_envvar_prefix
    missing = isinstance(error, click.MissingParameter) and error.param
    if prefix and isinstance(missing, click.Option):
        return f" Give it, or set {prefix}_{str(missing.name).upper()}."
    return ""


class _Commands(click.Group):
    """Lists the commands by task, and ends each failure with one line."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, commands, example in TASKS:
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{c.name:{width}}", c.get_short_help_str(80)) for c in commands]
                )
                formatter.write(f"  $ fleetfuse {example}\n")

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (FleetfuseError, KeyboardInterrupt) as error:
            if isinstance(error, FleetfuseError):
                note_folder(ctx, error)
            elif sys.stderr.isatty():
                click.echo(err=True)  # the terminal has echoed ^C
            parts = [str(error) or "interrupted", *getattr(error, "__notes__", [])]
            click.echo(f"error: {'; '.join(parts)}", err=True)
            ctx.exit(2 if isinstance(error, InputError) else 1)
        except BrokenPipeError:
            raise  # the reader has had enough, and Click ends quietly
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            click.echo(f"error: {place}{error.strerror or error}", err=True)
            sys.stdout = None  # or Python would try to flush it again as it exits
            ctx.exit(1)
        except click.UsageError as error:
            click.echo(f"error: {error.format_message()}{_variable_for(error)}", err=True)
            ctx.exit(2)


class _Notes(logging.StreamHandler[TextIO]):
    """Looks up standard error each time, since a progress bar takes it over to stay below."""

    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr
        super().emit(record)


@click.group(
    cls=_Commands,
    commands=[command for task in TASKS for command in task.commands],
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
        notices.addHandler(_Notes())
        notices.handlers[0].setFormatter(logging.Formatter("note: %(message)s"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
