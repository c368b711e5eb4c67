"""Fuse the beliefs of a fleet over MQTT, and measure how much each agent sways the decision.

`__init__.pyi` lists the names, for type checkers and for us. Each loads on first use, so that
`fleetfuse --help` and an agent's process import next to nothing.
"""

import re
from importlib import import_module
from pathlib import Path

_STUB = Path(__file__).with_suffix(".pyi").read_text(encoding="utf-8")
_HOMES = {name: home for home, name in re.findall(r"from (\S+) import (\w+)", _STUB)}

__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'fleetfuse' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
