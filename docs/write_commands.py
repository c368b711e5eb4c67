"""Prints commands.md from the commands' own help. `make docs` runs it."""

import inspect
import re

import click

from fleetfuse.cli import TASKS, options

OPENING = """\
# Commands

`make docs` writes this page from the same texts as `fleetfuse COMMAND --help`.

- Results go to standard output, and progress and notices to standard error.
- The exit code is 0 on success, 2 on bad input, and 1 on any other failure.
- `--json` prints one strict JSON object, with `null` where a value is infinite or unknown.
- A SCENARIO is a [TOML file](scenario.md), or the name of a bundled one: `paper` or `road`.
- A RUN is the folder of a log.
- A flag marked … can be repeated.
"""
LOGIN = options.login(click.Command("login")).params


def text(words):
    """As Markdown, in which a flag is code and nothing else is markup."""
    escaped = re.sub(r"[<*|]", r"\\\g<0>", " ".join(words.split()))
    return re.sub(r"(?<![`\w])--[a-z][a-z-]*", r"`\g<0>`", escaped)


def row(option):
    form = ", ".join(f"`{flag}`" for flag in (*option.opts, *option.secondary_opts))
    if not option.is_flag:
        value = option.metavar or r"\|".join(getattr(option.type, "choices", ["VALUE"]))
        form = f"`{option.opts[0]} {value}`{' …' * option.multiple}"
    meaning = re.sub(r"\[default: (.*)\]", r"Default: \1.", option.help or "")
    if option.show_default:
        meaning += f" Default: {option.default}."
    return f"| {form} | {'Required. ' * option.required}{text(meaning)} |"


def flags(parameters):
    rows = [row(each) for each in parameters if isinstance(each, click.Option)]
    return "\n".join(["| Flag | Meaning |", "| --- | --- |", *rows])


def section(command):
    prose, _, examples = inspect.cleandoc(command.help).partition("\b\n")
    usage = " ".join(command.collect_usage_pieces(click.Context(command))[1:])
    shared = {parameter.name for parameter in LOGIN}
    logs_in = shared <= {parameter.name for parameter in command.params}
    own = [each for each in command.params if not (logs_in and each.name in shared)]
    yield f"### {command.name}"
    yield f"`{f'fleetfuse {command.name} {usage}'.strip()}`"
    yield from map(text, filter(str.strip, prose.split("\n\n")))
    yield flags(own) + ("\n| | And the [flags of a login](#logging-in). |" * logs_in)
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
    yield f"\n## Logging in\n\n{flags(reversed(LOGIN))}"


if __name__ == "__main__":
    print(*page(), sep="\n")
