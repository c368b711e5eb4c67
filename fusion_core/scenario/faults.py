"""From a scenario's [[faults]] to the fault of one agent, and back."""

import numpy as np

from fusion_core.errors import InputError, quote
from fusion_core.faults import Fault
from fusion_core.models import Categorical, Model
from fusion_core.scenario.names import Names
from fusion_core.scenario.resolved import Agent
from fusion_core.scenario.schema import FaultKeys, Table

_KEYS = {"stuck": "reading", "biased": "offset", "inverted": "gain"}
_LARGEST = 1e15


def fault_of(keys: FaultKeys, agent: Agent, hypotheses: int) -> Fault:
    if agent.model is None:
        raise InputError(f"agent {quote(agent.name)} has no model, so it has no sensor to emulate")
    for kind, key in _KEYS.items():
        if kind != keys.kind and getattr(keys, key) is not None:
            raise InputError(f"{key} belongs to a fault of the kind {quote(kind)}")
    if (keys.on is None) != (keys.off is None):
        raise InputError("give both on and off, in rounds, or neither")
    inverts = keys.kind == "inverted"
    values = (keys.gain or 1.0,) if inverts else _observation(keys, agent.model, hypotheses)
    return Fault(keys.kind, values, keys.first_round, keys.last_round, keys.on or 1, keys.off or 0)


def keys_of(fault: Fault, agent: Agent) -> Table:
    value: object = fault.values[0] if len(fault.values) == 1 else list(fault.values)
    if fault.kind == "stuck" and isinstance(agent.model, Categorical):
        value = agent.model.names[int(fault.values[0])]
    rounds = {"first_round": fault.first_round, "last_round": fault.last_round}
    spells = {"on": fault.on, "off": fault.off} if fault.off else {}
    return {"kind": fault.kind, _KEYS[fault.kind]: value} | rounds | spells


def _observation(keys: FaultKeys, model: Model, hypotheses: int) -> tuple[float, ...]:
    key = _KEYS[keys.kind]
    given = getattr(keys, key)
    if given is None:
        raise InputError(f"a {keys.kind} sensor needs the key {quote(key)}")
    if isinstance(model, Categorical):
        if keys.kind == "biased":
            raise InputError('a category cannot have an offset; try kind = "stuck"')
        name = f"{given:g}" if isinstance(given, float) else str(given)
        return (Names("categories", model.names).index(name),)
    columns = model.columns(hypotheses)
    if isinstance(given, str):
        raise InputError(f"{key} cannot be {quote(given)}; expected a number")
    values = np.array(given if isinstance(given, list) else [given] * columns, float)
    if len(values) != columns:
        raise InputError(f"{key} has {len(values)} entries, but the model reads {columns}")
    wrong, expected = model.rejects(values[None])
    if wrong.any():
        raise InputError(f"{key} cannot be {quote(given)}; expected {expected}")
    if np.abs(values).max() > _LARGEST:
        raise InputError(f"{key} must lie within ±{_LARGEST:g}")
    return tuple(values.tolist())
