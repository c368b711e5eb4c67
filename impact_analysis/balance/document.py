"""Scenario files with new weights: the user's own text, or one made from a run's log."""

import re
from collections.abc import Mapping, MutableMapping
from typing import Any

import msgspec
import tomlkit
from tomlkit.items import InlineTable

from fusion_core.scenario import Scenario
from fusion_core.scenario.faults import keys_of
from fusion_core.scenario.schema import (
    AgentKeys,
    InterventionKeys,
    ScenarioKeys,
    Table,
    fold_keys,
    read_keys,
)

_BEFORE_AN_AGENT = re.compile(r"""^(?=[ \t]*\[\[[ \t"']*agents[ \t"']*\]\])""", re.I | re.M)


def entries_of(table: Mapping[str, Any]) -> dict[str, tuple[int, float]]:
    """Each agent or group of a valid scenario, with its size and its weight as written."""
    agents = [read_keys(agent, AgentKeys) for agent in fold_keys(table)["agents"]]
    return {str(keys.name): (keys.count or 1, keys.weight) for keys in agents}


def rewritten(text: str, weights: Mapping[int, float], protocol: str | None) -> str:
    """With these weights, by their agents' places, and this protocol. The rest stays as it is."""
    # In pieces, since tomlkit would gather agents that have other tables between them.
    pieces = [tomlkit.parse(piece) for piece in _BEFORE_AN_AGENT.split(text)]
    agents = [agent for piece in pieces for agent in fold_keys(piece).get("agents", [])]
    newline = "\r\n" if "\r\n" in text else "\n"
    for place, weight in weights.items():
        _put(agents[place], "weight", weight, "name", newline)
    if protocol is not None:
        _put(pieces[0], "protocol", protocol, "hypotheses", newline)
    return "".join(map(tomlkit.dumps, pieces))


def _put(table: MutableMapping[str, Any], key: str, value: Any, below: str, newline: str) -> None:
    spelt = {written.casefold(): written for written in table}
    if isinstance(table, InlineTable):
        table[spelt.get(key, key)] = value
    elif key in spelt:
        old = table[spelt[key]]
        width = len(old.as_string()) + len(old.trivia.comment_ws)
        table[spelt[key]] = value
        new = table[spelt[key]]
        if new.trivia.comment:  # it stays in its column, if there is room
            new.trivia.comment_ws = " " * max(width - len(new.as_string()), 1)
    else:
        # tomlkit would append the key, and so put it below the comment that heads the next table.
        above = table[spelt[below]].trivia
        line = f"{above.indent}{key} = {tomlkit.item(value).as_string()}"
        above.trail = above.trail.rstrip("\r\n") + newline + line + newline


def table_of(scenario: Scenario) -> Table:
    """The keys of a file that resolves to this scenario. Its groups stay expanded."""
    table: Table = msgspec.to_builtins(scenario)
    for change in table["truth"]:
        change["state"] = scenario.hypotheses[change["state"]]
    for agent in table["agents"]:
        agent["weight"] = float(f"{agent['weight'] * scenario.total_weight:.15g}")
    table["agents"] = [_stated(agent, AgentKeys) for agent in table["agents"]]
    table["interventions"] = [
        _stated(i | i["pin"] | {"agent": scenario.agents[i["pin"]["agent"]].name}, InterventionKeys)
        for i in table["interventions"]
    ]
    table["faults"] = [
        {"agent": agent.name} | keys_of(fault, agent)
        for agent in scenario.agents
        for fault in agent.faults
    ]
    return _stated(table, ScenarioKeys)


def _stated(values: Table, schema: type[msgspec.Struct]) -> Table:
    """Without what a file has no key for, and what goes without saying."""
    defaults = {field.name: field.default for field in msgspec.structs.fields(schema)}
    return {
        key: value
        for key, value in values.items()
        if key in defaults and value not in (None, (), [], defaults[key])
    }
