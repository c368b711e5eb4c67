"""From a scenario's [[agents]] to its fleet: groups expanded, and models and links checked."""

import numpy as np

from fusion_core.errors import InputError, located, quote
from fusion_core.models import (
    KINDS,
    MAX_EVIDENCE,
    Categorical,
    Generative,
    Model,
    check_length,
)
from fusion_core.scenario import schema
from fusion_core.scenario.names import (
    MAX_NAME,
    check_distinct,
    check_topic_name,
    fold,
    member_names,
)
from fusion_core.scenario.resolved import Agent, Impairment, Outage
from fusion_core.scenario.schema import AgentKeys, Table, read_keys

_MAX_DIVERGENCE = MAX_EVIDENCE / 1e3  # so that no draw comes near the clip


def read_agents(
    tables: list[Table], hypotheses: int
) -> tuple[tuple[Agent, ...], dict[str, range], float]:
    """The agents, for each group's name the positions of its members, and the sum of weights."""
    entries = []
    for number, table in enumerate(tables, start=1):
        name = next((value for key, value in table.items() if fold(key) == "name"), None)
        with located(f"agent {number}" if name is None else f"agent {quote(name)}"):
            entries.append(_agent_entry(table, hypotheses))

    size = sum(keys.count or 1 for keys, *_ in entries)
    most = min(schema.MAX_AGENTS, schema.MAX_BELIEF_ENTRIES // hypotheses)
    if not 1 <= size <= most:
        raise InputError(f"there must be 1 to {most:,} agents, not {size:,}")
    total = sum(keys.weight * (keys.count or 1) for keys, *_ in entries)
    if total == 0:
        raise InputError("every agent's weight is 0; at least one must be above 0")

    agents: list[Agent] = []
    groups = {}
    for keys, model, link in entries:
        names = [str(keys.name)]
        if keys.count:
            groups[names[0]] = range(len(agents), len(agents) + keys.count)
            names = member_names(keys.name, keys.count)
        agents += [_agent(name, keys, model, link, total) for name in names]
    group_names = [str(keys.name) for keys, *_ in entries if keys.count]
    check_distinct("agents", [*group_names, *(agent.name for agent in agents)])
    return tuple(agents), groups, total


def _agent_entry(
    table: Table, hypotheses: int
) -> tuple[AgentKeys, Model | None, Impairment | None]:
    keys = read_keys(table, AgentKeys)
    check_topic_name(str(keys.name))
    if keys.count and len(str(keys.name)) > (most := MAX_NAME - len(f"-{keys.count}")):
        raise InputError(
            f"a member's name ends in -{keys.count}, so the group's may have {most} characters"
        )
    if isinstance(keys.columns, str):
        keys.columns = [keys.columns]
    model = None if keys.model is None else _model(keys.model, hypotheses)
    if model and keys.columns and len(keys.columns) != model.columns(hypotheses):
        raise InputError(
            f"columns names {len(keys.columns)}, but the model reads {model.columns(hypotheses)}"
        )
    if keys.informativeness is not None:
        check_length("informativeness", keys.informativeness, hypotheses)
        for state, row in enumerate(keys.informativeness):
            check_length(f"row {state + 1} of informativeness", row, hypotheses)
            if row[state] != 0:
                raise InputError("informativeness must be 0 on its diagonal")
    with located("link"):
        return keys, model, None if keys.link is None else _link(keys.link)


def _link(table: Table) -> Impairment:
    keys = read_keys(table, schema.LinkKeys)
    delay = keys.delay if isinstance(keys.delay, list) else [keys.delay] * 2
    if len(delay) != 2 or delay[0] > delay[1]:
        raise InputError("delay must be a number of seconds, or [least, most]")
    outages = [read_keys(entry, schema.OutageKeys) for entry in keys.outages]
    if any(outage.every and outage.every <= outage.seconds for outage in outages):
        raise InputError("an outage would never end; every must be above seconds")
    spells = tuple(Outage(outage.start, outage.seconds, outage.every) for outage in outages)
    return Impairment(keys.loss, (delay[0], delay[1]), spells)


def _agent(
    name: str, keys: AgentKeys, model: Model | None, link: Impairment | None, total_weight: float
) -> Agent:
    stated = keys.informativeness
    return Agent(
        name=name,
        weight=keys.weight / total_weight,
        participation=keys.participation,
        model=model,
        columns=tuple(map(str, keys.columns)),
        informativeness=None if stated is None else tuple(map(tuple, stated)),
        availability=keys.availability,
        link=link,
    )


def _model(table: Table, hypotheses: int) -> Model:
    parameters = schema.fold_keys(table)
    if "kind" not in parameters:
        raise InputError(f'the model has no "kind"; choose from {", ".join(KINDS)}')
    kind = schema.keyword("the model's kind", parameters.pop("kind"), tuple(KINDS))
    model = read_keys(parameters, KINDS[kind])
    model.check(hypotheses)
    if isinstance(model, Categorical):
        check_distinct("categories", model.names)
    if model.cap is not None and not 0 < model.cap <= MAX_EVIDENCE:
        raise InputError(f"cap must be above 0 and at most {MAX_EVIDENCE:g}")
    if isinstance(model, Generative) and model.cap is None:
        with np.errstate(all="ignore"):
            if not (largest := model.divergence_bound()) <= _MAX_DIVERGENCE:
                largest = np.max([model.divergence(state).max() for state in range(hypotheses)])
        if not largest <= _MAX_DIVERGENCE:
            raise InputError(
                f"the divergence between two hypotheses is infinite or nearly so ({largest:g} "
                "nats); make them less distinct, or set cap = 30"
            )
    return model
