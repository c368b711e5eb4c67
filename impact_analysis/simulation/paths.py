"""Paths such as "agents.bus.weight" into the keys of a scenario, as it is written."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from fusion_core.errors import InputError, listing, located, quote
from fusion_core.scenario.names import fold, member_names
from fusion_core.scenario.schema import AgentKeys, Table, read_key


def with_values(table: Mapping[str, Any], values: Mapping[str, object]) -> Table:
    """A copy of the scenario's keys, with the value of each path put in."""
    changed: Table = _plain(table)
    # Members come last, so that what is said of their group reaches them first.
    for path in sorted(values, key=lambda path: _reaches_members(path, table)):
        with located(path):
            if _reaches_members(path, table):
                for agent in _entries(changed, "agents"):
                    if _match(_members(agent), path.partition(".")[2]):
                        _split(changed, agent)
            _put(changed, path, values[path], _lookup(changed, "hypotheses") or [])
    return changed


def _plain(value: Any) -> Any:
    """A deep copy that can be changed in place."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _lookup(table: Mapping[str, Any], key: str) -> Any:
    return next((value for name, value in table.items() if fold(name) == fold(key)), None)


def _entries(table: Mapping[str, Any], key: str) -> list[Table]:
    """The tables under a key. Anything else there is for the scenario's reader to refuse."""
    entries = _lookup(table, key)
    return [e for e in entries if isinstance(e, dict)] if isinstance(entries, list | tuple) else []


def _members(agent: Table) -> list[str]:
    count = read_key("count", _lookup(agent, "count"), AgentKeys)
    return member_names(_lookup(agent, "name"), count or 0)


def _reaches_members(path: str, table: Mapping[str, Any]) -> bool:
    """Whether it leads into the agents, but to none by its own name or place."""
    head, _, rest = path.partition(".")
    names = [str(_lookup(agent, "name")) for agent in _entries(table, "agents")]
    by_place = rest.partition(".")[0].isdecimal()
    return fold(head) == "agents" and not by_place and not _match(names, rest)


def _split(table: Table, group: Table) -> None:
    """Write out a group's members, in the fleet and wherever the group is named."""
    name, members, agents = _lookup(group, "name"), _members(group), _lookup(table, "agents")
    shared = {key: value for key, value in group.items() if fold(key) not in ("name", "count")}
    place = agents.index(group)
    agents[place : place + 1] = [_plain(shared) | {"name": member} for member in members]
    for entry in _entries(table, "interventions") + _entries(table, "faults"):
        for key in (key for key in entry if fold(key) == "agent"):
            named = entry[key] if isinstance(entry[key], list) else [entry[key]]
            entry[key] = [m for n in named for m in (members if fold(n) == fold(name) else [n])]


def _put(place: Any, path: str, value: object, hypotheses: Sequence[object]) -> None:
    keys, rest = _step(place, path, hypotheses)
    for key in keys:
        if rest:
            _put(place[key], rest, value, hypotheses)
        else:
            place[key] = value


def _step(place: Any, path: str, hypotheses: Sequence[object]) -> tuple[list[Any], str]:
    """Where the start of `path` leads from a table or a list, and the rest of the path.

    An entry of a list goes by its name, its agent or its hypothesis, or by its place from 1.
    """
    head, _, rest = path.partition(".")
    if isinstance(place, dict):
        key = next((key for key in place if fold(key) == fold(head)), None)
        if (
            key is None
            and rest
            and fold(head) == "log_belief"
            and place.get("belief", "uniform") == "uniform"
        ):
            place.pop("belief", None)  # the same belief, in the form whose entries can be varied
            place[head] = [0.0] * len(hypotheses)
        elif key is None and rest:
            raise InputError(f"there is no {quote(head)} here, only {listing(place)}")
        return [key or head], rest
    if not isinstance(place, list):
        raise InputError(f"{quote(place)} is a single value, so it has no part {quote(head)}")
    names = [
        str(_lookup(entry, "name") or _lookup(entry, "agent") or n + 1)
        if isinstance(entry, dict)
        else str(hypotheses[n] if len(place) == len(hypotheses) else n + 1)
        for n, entry in enumerate(place)
    ]
    if match := _match(names, path):
        return match
    if head.isdecimal() and 1 <= int(head[:9]) <= len(place):
        return [int(head) - 1], rest
    raise InputError(f"there is no {quote(head)} here, only {listing(names)}")


def _match(names: Sequence[str], path: str) -> tuple[list[int], str] | None:
    """The names that the start of `path` spells, or else fits as a pattern, and the rest of it."""
    folded = [fold(name) for name in names]
    for dot in [*(match.start() for match in re.finditer(r"\.", path)), len(path)]:
        wanted = fold(path[:dot])  # a name may have dots of its own
        exact = [n for n, name in enumerate(folded) if name == wanted]
        if found := exact or [n for n, name in enumerate(folded) if fnmatchcase(name, wanted)]:
            return found, path[dot + 1 :]
    return None
