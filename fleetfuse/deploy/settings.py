"""What each member is told: its variables, and as much of the scenario as it needs."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import tomlkit

from fleetfuse.deploy.members import Member
from fleetfuse.deploy.register import Register
from fusion_core.scenario import Agent, Scenario
from fusion_core.scenario.faults import keys_of
from fusion_core.scenario.schema import Table, fold_keys

SCENARIO_FILE = "scenario.toml"


def variables(member: Member, register: Register) -> dict[str, str]:
    """For a command that runs in the member's folder."""
    flags = {
        "broker": register.address,
        "credentials": ".",
        "prefix": register.prefix,
        "fleet": register.topics.fleet,
    }
    if member.role == "agent":
        flags |= {"scenario": SCENARIO_FILE, "name": member.name}
    elif member.role == "server":
        flags |= {"scenario": SCENARIO_FILE, "period": register.period, "out": register.log}
    return {f"FLEETFUSE_{flag.upper()}": str(value) for flag, value in flags.items()}


def whole_scenario(table: Mapping[str, Any], fleet: str) -> str:
    """The server's. It fuses without the models, but logs them for the theory in an analysis."""
    return _toml(fold_keys(table) | {"fleet": fleet})


def own_scenarios(scenario: Scenario, fleet: str) -> Iterator[tuple[Agent, str]]:
    """None tells of another agent, a weight or an intervention. The server sends the protocol."""
    hypotheses = scenario.hypotheses
    truth = [{"round": c.round, "state": hypotheses[c.state]} for c in scenario.truth]
    shared = _toml(
        {"hypotheses": hypotheses, "fleet": fleet, "seed": scenario.seed, "truth": truth or None}
    )
    for agent in scenario.agents:
        own: Table = {
            "name": agent.name,
            "participation": agent.participation,
            "columns": agent.columns or None,
            "model": agent.model,
            "link": agent.link,
        }
        faults = [{"agent": agent.name} | keys_of(fault, agent) for fault in agent.faults]
        yield agent, f"{shared}\n{_toml({'agents': [own], 'faults': faults or None})}"


def _toml(table: Table) -> str:
    plain = msgspec.to_builtins(table, enc_hook=lambda array: array.tolist())
    return tomlkit.dumps(_without_none(plain))


def _without_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_none(entry) for key, entry in value.items() if entry is not None}
    return [_without_none(entry) for entry in value] if isinstance(value, list | tuple) else value
