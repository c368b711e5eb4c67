"""What a replay does differently, checked against the run that it replays."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from msgspec.structs import replace

from fusion_core.errors import InputError, listing, located, quote
from fusion_core.rules import Idle, Pin, Policy, PoolingRule, Protocol
from fusion_core.runlog import Provenance
from fusion_core.scenario import Scenario
from fusion_core.scenario.names import Names, fold
from fusion_core.scenario.reader import pinned_belief
from fusion_core.scenario.schema import AgentKeys, InterventionKeys, ScenarioKeys, read_key


@dataclass(frozen=True)
class Changes:
    """Keys are the names of agents or of groups, or patterns."""

    pin: Mapping[str, str | Sequence[float]] = field(default_factory=dict)
    log_pin: Mapping[str, Sequence[float]] = field(default_factory=dict)
    idle: Idle = "silent"
    release: Sequence[str] = ()
    mute: Sequence[str] = ()
    weight: Mapping[str, float] = field(default_factory=dict)
    participation: Mapping[str, float] = field(default_factory=dict)
    protocol: Protocol | None = None
    forgetting: float | None = None
    pooling: PoolingRule | None = None
    guard: bool | None = None


class PolicyChange:
    """The changes at the server, which may hold for a window of rounds."""

    def __init__(self, changes: Changes, scenario: Scenario) -> None:
        self._scenario = scenario
        self.notes: list[str] = []
        self._pins: dict[int, Pin] = {}
        idle = read_key("idle", changes.idle, InterventionKeys)
        for key, beliefs in (("belief", changes.pin), ("log_belief", changes.log_pin)):
            for name, belief in beliefs.items():
                with located(f"the pin on {name}"):
                    plain = belief if isinstance(belief, str) else [*map(float, belief)]
                    keys = InterventionKeys(name, **{key: read_key(key, plain, InterventionKeys)})
                    log_belief = pinned_belief(keys, len(scenario.hypotheses))
                told = f"pinned to the {key.replace('_', '-')} {plain}"
                agents = self._noted(name, "pinned to uniform" if isinstance(plain, str) else told)
                self._pins |= {agent: Pin(agent, log_belief, idle) for agent in agents}
        self.released = {k for name in changes.release for k in self._noted(name, "released")}
        self._muted = {k for name in changes.mute for k in self._noted(name, "muted")}
        self._weights = {
            agent: read_key("weight", weight, AgentKeys)
            for name, weight in changes.weight.items()
            for agent in self._noted(name, f"given the weight {weight}")
        }
        self.affected = {*self._pins, *self._weights}
        if torn := sorted(self._pins.keys() & (self.released | self._muted)):
            names = listing(scenario.agents[agent].name for agent in torn)
            raise InputError(f"{names} cannot be pinned and also released or muted")

    def apply(self, policy: Policy) -> Policy:
        gone = self.released | self._muted
        pins = {pin.agent: pin for pin in policy.pins if pin.agent not in gone} | self._pins
        weights = policy.weights
        if self._weights:
            written = policy.weights_or(self._scenario.weights) * self._scenario.total_weight
            written[list(self._weights)] = list(self._weights.values())
            if not written.any():
                raise InputError("every agent's weight would be 0; at least one must be above 0")
            weights = tuple((written / written.sum()).tolist())
        muted = tuple(sorted({*policy.muted, *self._muted}))
        return Policy(tuple(pins[agent] for agent in sorted(pins)), muted, weights)

    def _noted(self, name: str, what: str) -> list[int]:
        agents = select(self._scenario, name)
        self.notes.append(f"{listing((self._scenario.agents[k].name for k in agents), 3)} {what}")
        return agents


def changed_scenario(
    changes: Changes, old: Scenario, provenance: Provenance
) -> tuple[Scenario, list[str]]:
    """The scenario after the changes that hold for a whole run, and those changes in words.

    A log holds only what was sent, so any change that needs more is refused.
    """
    new, notes = replace(old, interventions=()), []
    in_lockstep = provenance.origin != "imported" and provenance.period is None
    whole = in_lockstep and all(old.participation(agent) == 1 for agent in old.agents)
    protocol = read_key("protocol", changes.protocol or old.protocol, ScenarioKeys)
    if protocol != old.protocol:
        if not whole:
            cause = "what the agents observed while they were silent"
            if old.protocol == "symmetric":
                cause = "each round's observation, only their sum since the agent last spoke"
            raise InputError(
                f"the log cannot say what the {protocol} protocol would have done: it does not "
                f"hold {cause}. Only a lockstep run in which everyone always spoke does; "
                "or use `simulate`"
            )
        new = replace(new, protocol=protocol)
        notes.append(f"the {protocol} protocol")
    if changes.forgetting not in (None, old.forgetting):
        if old.protocol == "symmetric" and not whole:
            raise InputError(
                "the log cannot say what other forgetting would have done: under the symmetric "
                "protocol, an uplink holds several observations that have already faded"
            )
        new = replace(new, forgetting=read_key("forgetting", changes.forgetting, ScenarioKeys))
        notes.append(f"forgetting {new.forgetting:g}")
    if (
        pooling := read_key("pooling", changes.pooling or old.pooling, ScenarioKeys)
    ) != old.pooling:
        new = replace(new, pooling=pooling)
        notes.append(f"{pooling} pooling")
    if (guard := read_key("guard", changes.guard, ScenarioKeys)) not in (None, bool(old.guard)):
        new = replace(new, guard=guard)
        notes.append("with the guard" if guard else "without the guard")
    agents = list(new.agents)
    for name, value in changes.participation.items():
        if protocol == "synchronous":
            raise InputError("under the synchronous protocol everyone speaks; pass --protocol too")
        chance = read_key("participation", value, AgentKeys)
        for k in select(old, name):
            if chance > (was := old.participation(agents[k])):
                raise InputError(
                    f"the log cannot say what {quote(agents[k].name)} would have done at a "
                    f"participation above its {was:.3g}: it does not hold what an agent observed "
                    "while silent; use `simulate`"
                )
            agents[k] = replace(agents[k], participation=chance)
        notes.append(f"participation {chance:g} for {quote(name)}")
    return replace(new, agents=tuple(agents)), notes


def select(scenario: Scenario, name: str) -> list[int]:
    """The agent of this name, or else the members of the group, or those that fit the pattern."""
    names, wanted = [fold(agent.name) for agent in scenario.agents], fold(name)
    if wanted not in names:
        member = re.compile(rf"{re.escape(wanted)}-\d+")
        if found := [
            k for k, n in enumerate(names) if member.fullmatch(n) or fnmatchcase(n, wanted)
        ]:
            return found
    return [Names("agents", (agent.name for agent in scenario.agents)).index(name)]
