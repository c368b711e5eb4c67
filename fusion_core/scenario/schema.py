"""The keys of a scenario file, with their types and limits, and the check against them."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import msgspec
import numpy as np
from msgspec import Meta

from fusion_core.errors import InputError, quote, suggest
from fusion_core.faults import FaultKind
from fusion_core.rules import Idle, PoolingRule, Protocol

MAX_AGENTS = 10_000
MAX_HYPOTHESES = 1_000
MAX_BELIEF_ENTRIES = 1_000_000  # agents × hypotheses
MAX_ROUNDS = 1_000_000_000

Name = str | int
Table = dict[str, Any]
Round = Annotated[int, Meta(ge=1, le=MAX_ROUNDS)]
Share = Annotated[float, Meta(ge=0, le=1)]
Delay = Annotated[float, Meta(ge=0, le=60)]


class ScenarioKeys(msgspec.Struct):
    hypotheses: list[Name]
    agents: list[Table]
    truth: Name | list[Table] | None = None
    protocol: Protocol = "asymmetric"
    fleet: str | None = None
    rounds: Round = 2000
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 1
    forgetting: Share | None = None
    pooling: PoolingRule = "geometric"
    guard: bool | None = None
    label: str | None = None
    training_rows: list[Annotated[int, Meta(ge=1, le=MAX_ROUNDS)]] | None = None
    interventions: list[Table] = []
    faults: list[Table] = []


class ChangeKeys(msgspec.Struct):
    round: Round
    state: Name


class AgentKeys(msgspec.Struct):
    name: Name
    count: Annotated[int, Meta(ge=1, le=MAX_AGENTS)] | None = None
    weight: Annotated[float, Meta(ge=0, le=1e300)] = 1.0
    participation: Share = 1.0
    model: Table | None = None
    columns: str | list[Name] = []
    informativeness: list[list[Annotated[float, Meta(ge=-1e12, le=1e12)]]] | None = None
    availability: Share = 1.0
    link: Table | None = None


class LinkKeys(msgspec.Struct):
    loss: Share = 0.0
    delay: Delay | list[Delay] = 0.0
    outages: list[Table] = []


class OutageKeys(msgspec.Struct):
    seconds: Annotated[float, Meta(gt=0)]
    start: Annotated[float, Meta(ge=0)] = 0.0
    every: Annotated[float, Meta(gt=0)] | None = None


class InterventionKeys(msgspec.Struct):
    agent: Name | list[Name]
    belief: str | list[float] | None = None
    log_belief: list[float] | None = None
    idle: Idle = "silent"
    first_round: Round = 1
    last_round: Round = MAX_ROUNDS
    noise: Annotated[float, Meta(ge=0, le=1e9)] = 0.0


class FaultKeys(msgspec.Struct):
    agent: Name | list[Name]
    kind: FaultKind
    reading: float | str | list[float] | None = None
    offset: float | list[float] | None = None
    gain: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    first_round: Round = 1
    last_round: Round = MAX_ROUNDS
    on: Round | None = None
    off: Round | None = None


Keys = TypeVar("Keys", bound=msgspec.Struct)
Word = TypeVar("Word", bound=str)

# msgspec's words for types and bounds, and ours.
_PLAIN_WORDS = {
    " | null": "",
    "`object`": "a table",
    "`array`": "a list",
    "`float`": "a number",
    "`int`": "a whole number",
    "`str`": "text",
    "`bool`": "true or false",
    "`int | str`": "a name",
    "`int | str | array`": "a name or a list",
    "`str | array`": "text or a list",
    "`float | str | array`": "a number, a category or a list",
    "`float | array`": "a number or a list",
    ">=": "of at least",
    "<=": "of at most",
    " > ": " above ",
    "Expected": "expected",
}


def fold_keys(table: Mapping[str, Any]) -> Table:
    """The table with its keys in lower case."""
    folded: Table = {}
    for key, value in table.items():
        if key.casefold() in folded:
            raise InputError(f"the key {quote(key)} is given twice")
        folded[key.casefold()] = value
    return folded


def keyword(key: str, value: object, choices: tuple[Word, ...]) -> Word:
    """The choice that `value` names, in any letter case."""
    word = str(value).strip().casefold()
    if word not in choices:
        raise InputError(f"{key} cannot be {quote(value)}; {suggest(word, choices)}")
    return next(choice for choice in choices if choice == word)


def read_keys(table: Mapping[str, Any], schema: type[Keys]) -> Keys:
    """Check a TOML table against a struct, one key at a time, so that an error can name the key."""
    fields = _fields(schema)
    values = {}
    for key, value in fold_keys(table).items():
        if key not in fields:
            raise InputError(f"unknown key {quote(key)}; {_mend_for(key, schema)}")
        values[key] = read_key(key, value, schema)
    for key, field in fields.items():
        if field.required and key not in values:
            raise InputError(f"the key {quote(key)} is missing")
    return schema(**values)


def read_key(key: str, value: object, schema: type[msgspec.Struct]) -> Any:
    """Check one value as if it stood under this key."""
    return _convert(key, _without_numpy(value), _fields(schema)[key].type)


def _without_numpy(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_without_numpy(entry) for entry in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


@cache
def _fields(schema: type[msgspec.Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.name: field for field in msgspec.structs.fields(schema)}


def _mend_for(key: str, schema: type[msgspec.Struct]) -> str:
    in_scenario = schema.__module__.startswith("fusion_core")
    if in_scenario and key in _fields(ScenarioKeys):
        return "it belongs at the top of the file, above the first [[agents]]"
    return suggest(key, _fields(schema))


def _convert(key: str, value: object, kind: Any) -> Any:
    if get_origin(kind) is Literal:
        return keyword(key, value, get_args(kind))
    try:
        converted = msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        expected = str(error).split(", got")[0].split(" - at")[0]
        for theirs, ours in _PLAIN_WORDS.items():
            expected = expected.replace(theirs, ours)
        where = " for each entry" if " - at" in str(error) else ""
        raise InputError(f"{key} cannot be {quote(value)}; {expected}{where}") from None
    if not _finite(converted):
        raise InputError(f"{key} cannot be {quote(value)}; numbers must be finite")
    return converted


def _finite(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_finite, value))
    return not isinstance(value, float) or math.isfinite(value)
