"""Files of environment variables, in the form that systemd reads. An agent imports this."""

import re
from collections.abc import Mapping
from pathlib import Path

from fusion_core.errors import InputError
from fusion_core.files import open_text

ENV_FILE, LOCAL_FILE = "fleetfuse.env", "local.env"


def env_file(values: Mapping[str, str]) -> str:
    """In the quoting that systemd and the shell read alike."""
    escaped = {name: re.sub(r'["$`\\]', r"\\\g<0>", value) for name, value in values.items()}
    return "".join(f'{name}="{value}"\n' for name, value in escaped.items())


def variables_in(folder: Path) -> dict[str, str]:
    """What a unit gives the service of a provisioned folder: our variables, then the user's."""
    if not (folder / ENV_FILE).exists():
        raise InputError(
            f"{folder} has no {ENV_FILE}; give a folder that `provision` made for a client of "
            "the broker, such as depot/operator or depot/agents/bus"
        )
    files = (folder / name for name in (ENV_FILE, LOCAL_FILE))
    return {name: value for file in files if file.exists() for name, value in _read(file).items()}


def _read(path: Path) -> dict[str, str]:
    values = {}
    with open_text(path, most_mib=1) as file:
        for number, line in enumerate(map(str.strip, file), start=1):
            if not line or line.startswith(("#", ";")):
                continue
            found = re.fullmatch(r"(\w+)\s*=\s*([^\0]*)", line, re.ASCII)
            if found is None or (value := _unquoted(found[2])) is None:
                raise InputError(
                    f'{path}: line {number}: write NAME=value or NAME="value", with nothing else'
                )
            values[found[1]] = value
    return values


def _unquoted(text: str) -> str | None:
    if re.fullmatch(r'"([^"\\]|\\.)*"', text):
        return re.sub(r'\\(["$`\\])', r"\1", text[1:-1])
    if re.fullmatch(r"'[^']*'", text):
        return text[1:-1]
    # After a value, # starts a comment for the shell, but not for systemd.
    return None if re.search(r"^['\"]|\s#", text) else text
