"""Prints commands.md from the commands' own help. `make docs` runs it."""

import inspect
import re

import click

from fleetfuse.cli import TASKS, connecting

OPENING = """\
# Commands

Every command and its flags, each with an example. `make docs` writes this page from the same
texts as `fleetfuse COMMAND --help`.

- Results go to standard output, and progress and notices to standard error.
- The exit code is 0 on success, 2 on bad input, and 1 on any other failure.
- `--json` prints [one strict JSON object](results.md), with `null` for infinite or unknown.
- A SCENARIO is a [TOML file](scenario.md), or the name of a bundled one: `paper` or `road`.
- A RUN is the folder of a log. Nothing overwrites one, and only `--force` replaces a file.
"""


def flags_of(decorator):
    return click.command("shared")(decorator(lambda: None)).params


LOGIN, CONNECTION = flags_of(connecting.login), flags_of(connecting.connection)
SHARED = {"[connection](#connecting)": CONNECTION, "[login](#logging-in)": LOGIN}
CONNECTING = """\
For a command that takes these, each of its flags has a variable: `FLEETFUSE_PASSWORD_FILE` for
`--password-file`, and so on, and `FLEETFUSE_SCENARIO` for that argument. A flag goes before its
variable, and a folder's variables go before the shell's. A password in a typed `--broker` is
refused, since the process list would show it."""
LOGGING_IN = """\
`mqtts://` always verifies the broker's certificate, and over `mqtt://` a password travels in the
clear. `mqtt://user@host` stands for `--user`. `FLEETFUSE_PASSWORD` counts only beside a user."""


def text(words):
    """As Markdown, in which a flag is code and nothing else is markup."""
    escaped = re.sub(r"[<*|]", r"\\\g<0>", " ".join(words.split()))
    return re.sub(r"(?<![`\w])--[a-z][a-z-]*", r"`\g<0>`", escaped)


def row(option):
    form = ", ".join(f"`{flag}`" for flag in (*option.opts, *option.secondary_opts))
    if not option.is_flag:
        value = option.metavar or r"\|".join(option.type.choices)
        form = f"`{option.opts[0]} {value}`"
    meaning = re.sub(r"\[default: (.*)\]", r"Default: \1.", option.help or "")
    if option.show_default:
        meaning += f" Default: {option.default}."
    return f"| {form} | {'Required. ' * option.required}{text(meaning)} |"


def flags(parameters):
    """A set of flags that has a table of its own gets one row."""
    own, more = {each.name: each for each in parameters if isinstance(each, click.Option)}, []
    for link, members in SHARED.items():
        if members is not parameters and all(each.name in own for each in members):
            for each in members:
                del own[each.name]
            more.append(f"| | And the flags of a {link}. |")
    rows = [*map(row, own.values()), *more]
    return "\n".join(["| Flag | Meaning |", "| --- | --- |", *rows])


def section(command):
    prose, _, examples = inspect.cleandoc(command.help).partition("\b\n")
    usage = " ".join(command.collect_usage_pieces(click.Context(command))[1:])
    yield f"### {command.name}"
    yield f"`{f'fleetfuse {command.name} {usage}'.strip()}`"
    yield from map(text, filter(str.strip, prose.split("\n\n")))
    yield flags(command.params)
    yield f"```console\n{inspect.cleandoc(examples).partition(chr(10))[2]}\n```"


def page():
    yield OPENING
    yield "| To | Use |\n| --- | --- |"
    for task in TASKS:
        links = ", ".join(f"[{each.name}](#{each.name})" for each in task.commands)
        yield f"| {task.title} | {links} |"
    for task in TASKS:
        yield f"\n## {task.title}"
        yield from (f"\n{part}" for command in task.commands for part in section(command))
    yield f"\n## Connecting\n\n{flags(CONNECTION)}\n\n{CONNECTING}"
    yield f"\n## Logging in\n\n{flags(LOGIN)}\n\n{LOGGING_IN}"


if __name__ == "__main__":
    print(*page(), sep="\n")
