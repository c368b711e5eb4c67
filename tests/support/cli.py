"""Calling the `fleetfuse` command as a user does."""

import csv
import json
import subprocess
import sys

import tomlkit

COMMAND = [sys.executable, "-m", "fleetfuse"]


def fleetfuse(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=200, **options)


def as_json(*arguments, **options):
    done = fleetfuse(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout, parse_constant=_not_strict)


def _not_strict(constant):
    raise AssertionError(f"{constant} is not JSON")


def write_toml(path, table):
    path.write_text(tomlkit.dumps(table), encoding="utf-8")
    return path


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
