"""From a scenario as people write it to the resolved form, or to a one-line error."""

import re
import tomllib
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from fusion_core.errors import InputError, located, quote
from fusion_core.files import open_text
from fusion_core.models import (
    MAX_EVIDENCE,
    as_distribution,
    check_length,
)
from fusion_core.rules import Pin, normalise, uniform
from fusion_core.scenario import schema
from fusion_core.scenario.agents import read_agents
from fusion_core.scenario.faults import fault_of
from fusion_core.scenario.names import Names, check_distinct, check_name, check_topic_name
from fusion_core.scenario.resolved import Agent, Change, Intervention, Scenario
from fusion_core.scenario.schema import FaultKeys, InterventionKeys, Table, read_keys

DEFAULT_FORGETTING = 0.2
"""Used wherever the state may change. With none, a change takes as long as the old state lasted."""


def read_toml(path: Path) -> Table:
    with open_text(path, most_mib=32) as file:
        text = file.read()
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{path}: lists or tables are nested too deeply") from None
    except ValueError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1].strip() if place else ""
        shown = f": {line[:80]!r}" if line else ""  # repr reveals invisible characters
        raise InputError(f"{path}: not valid TOML: {error}{shown}") from None
    if not table:
        raise InputError(f"{path}: the file is empty")
    return table


def resolve(table: Mapping[str, Any], **overrides: object) -> Scenario:
    """Check and resolve a scenario. Each override that is not None replaces a top-level key."""
    given = {key: value for key, value in overrides.items() if value is not None}
    keys = read_keys(schema.fold_keys(table) | given, schema.ScenarioKeys)
    with located("hypotheses"):
        hypotheses = _hypotheses(keys.hypotheses)
    with located("truth"):
        truth = _truth(keys.truth, Names("hypotheses", hypotheses))
    if keys.fleet is not None:
        with located("fleet"):
            check_topic_name(keys.fleet)
    if keys.training_rows is not None:
        check_length("training_rows", keys.training_rows, len(hypotheses))
    agents, groups, total_weight = read_agents(keys.agents, len(hypotheses))
    targets = _Targets(agents, groups)
    fixed = len({change.state for change in truth}) == 1 and keys.label is None
    default_forgetting = 0.0 if fixed else DEFAULT_FORGETTING
    return Scenario(
        hypotheses=hypotheses,
        agents=_with_faults(keys.faults, agents, targets, len(hypotheses)),
        protocol=keys.protocol,
        rounds=keys.rounds,
        seed=keys.seed,
        forgetting=default_forgetting if keys.forgetting is None else keys.forgetting,
        truth=truth,
        interventions=_interventions(keys.interventions, agents, targets, len(hypotheses)),
        fleet=keys.fleet,
        total_weight=total_weight,
        label=keys.label,
        training_rows=tuple(keys.training_rows) if keys.training_rows else None,
        pooling=keys.pooling,
        guard=keys.guard,
    )


def _hypotheses(entries: list[schema.Name]) -> tuple[str, ...]:
    if not 2 <= len(entries) <= schema.MAX_HYPOTHESES:
        raise InputError(f"there must be 2 to {schema.MAX_HYPOTHESES:,}, not {len(entries):,}")
    names = tuple(str(entry).strip() for entry in entries)
    for name in names:
        check_name(name)
    check_distinct("hypotheses", names)
    return names


def _truth(truth: schema.Name | list[Table] | None, hypotheses: Names) -> tuple[Change, ...]:
    if truth is None:
        return ()
    if not isinstance(truth, list):
        return (Change(1, hypotheses.index(truth)),)
    entries = sorted((read_keys(t, schema.ChangeKeys) for t in truth), key=lambda e: e.round)
    if not entries or entries[0].round != 1:
        raise InputError("the schedule must start with an entry for round 1")
    for before, after in pairwise(entries):
        if before.round == after.round:
            raise InputError(f"the schedule has two entries for round {after.round}")
    return tuple(Change(entry.round, hypotheses.index(entry.state)) for entry in entries)


class _Targets:
    """The agents that an intervention or a fault names, alone or in groups."""

    def __init__(self, agents: tuple[Agent, ...], groups: dict[str, range]) -> None:
        self._names = Names("agents", [*(agent.name for agent in agents), *groups])
        self._members = [*(range(k, k + 1) for k in range(len(agents))), *groups.values()]

    def of(self, keys: InterventionKeys | FaultKeys) -> list[int]:
        if keys.agent == []:
            raise InputError("agent is an empty list")
        if keys.last_round < keys.first_round:
            raise InputError("last_round comes before first_round")
        names = keys.agent if isinstance(keys.agent, list) else [keys.agent]
        return [agent for name in names for agent in self._members[self._names.index(name)]]


def _with_faults(
    tables: list[Table], agents: tuple[Agent, ...], targets: _Targets, hypotheses: int
) -> tuple[Agent, ...]:
    faulty = list(agents)
    for number, table in enumerate(tables, start=1):
        with located(f"fault {number}"):
            keys = read_keys(table, FaultKeys)
            for k in dict.fromkeys(targets.of(keys)):
                fault = fault_of(keys, agents[k], hypotheses)
                faulty[k] = replace(faulty[k], faults=(*faulty[k].faults, fault))
    return tuple(faulty)


def _interventions(
    tables: list[Table], agents: tuple[Agent, ...], targets: _Targets, hypotheses: int
) -> tuple[Intervention, ...]:
    found = []
    for number, table in enumerate(tables, start=1):
        with located(f"intervention {number}"):
            keys = read_keys(table, InterventionKeys)
            named, belief = targets.of(keys), pinned_belief(keys, hypotheses)
            pins = [Pin(agent, belief, keys.idle, keys.noise) for agent in named]
            found += [Intervention(pin, keys.first_round, keys.last_round) for pin in pins]
    found.sort(key=lambda intervention: (intervention.pin.agent, intervention.first_round))
    for before, after in pairwise(found):
        if before.pin.agent == after.pin.agent and after.first_round <= before.last_round:
            name = quote(agents[after.pin.agent].name)
            raise InputError(f"two interventions pin agent {name} in round {after.first_round}")
    return tuple(found)


def pinned_belief(keys: InterventionKeys, hypotheses: int) -> tuple[float, ...]:
    if keys.log_belief is not None:
        if keys.belief is not None:
            raise InputError("give belief or log_belief, not both")
        check_length("log_belief", keys.log_belief, hypotheses)
        if max(map(abs, keys.log_belief)) > MAX_EVIDENCE:
            raise InputError(f"log_belief must lie within ±{MAX_EVIDENCE:g}")
        belief = normalise(np.array(keys.log_belief))
    elif isinstance(keys.belief, list):
        check_length("belief", keys.belief, hypotheses)
        probabilities = as_distribution("belief", keys.belief)
        if probabilities.min() == 0:
            raise InputError(
                "belief holds a 0, so its log-ratio is infinite; "
                "for an extreme belief use log_belief, with an entry such as -1000"
            )
        belief = np.log(probabilities)
    else:
        schema.keyword("belief", keys.belief or "uniform", ("uniform",))
        belief = uniform(hypotheses)
    return tuple(belief.tolist())
