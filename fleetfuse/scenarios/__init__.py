"""The bundled scenarios, and finding a scenario by name, by path or as a mapping."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fleetfuse.api import FilePath
from fusion_core.errors import InputError, located
from fusion_core.files import create_text
from fusion_core.scenario import Scenario
from fusion_core.scenario.reader import read_toml, resolve
from fusion_core.scenario.schema import keyword

ScenarioSource = FilePath | Mapping[str, Any]
"""A bundled scenario's name, a TOML file, or a mapping with the keys of such a file."""

BUNDLED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def load(source: ScenarioSource, **overrides: object) -> Scenario:
    table = read(source)
    with located(title(source)):
        return resolve(table, **overrides)


def read(source: ScenarioSource) -> Mapping[str, Any]:
    """The scenario's keys, not yet checked."""
    return source if isinstance(source, Mapping) else read_toml(_find(Path(source)))


def title(source: ScenarioSource) -> str:
    """How messages refer to the scenario."""
    return "scenario" if isinstance(source, Mapping) else os.fspath(source)


def write_scenario(name: str, out: FilePath | None = None, *, force: bool = False) -> str:
    """The text of a bundled scenario, with its comments. With `out`, also write it there."""
    text = BUNDLED[keyword("a bundled scenario", name, tuple(BUNDLED))].read_text(encoding="utf-8")
    if out is not None:
        with create_text(Path(out), force=force) as file:
            file.write(text)
    return text


def _find(path: Path) -> Path:
    if str(path).casefold() in BUNDLED and not path.is_file():
        return BUNDLED[str(path).casefold()]
    if not os.path.lexists(path):
        raise InputError(f"{path}: no such file; the bundled scenarios are {', '.join(BUNDLED)}")
    return path
