"""Choosing the weights that leave no agent with more impact than it must have."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from fleetfuse import scenarios
from fleetfuse.api import FilePath
from fleetfuse.api.logs import view_of
from fleetfuse.api.predicting import check_closed_form, modelled
from fusion_core.errors import InputError, listing, located
from fusion_core.files import check_writable, create_text
from fusion_core.rules import Protocol
from fusion_core.runlog import WHOLE_RUN
from fusion_core.scenario import Scenario
from impact_analysis import balance as balancing
from impact_analysis.analysis import examine
from impact_analysis.balance import Balance, Problem
from impact_analysis.balance.document import entries_of, rewritten, table_of
from impact_analysis.fit.document import scenario_text


def balance(
    scenario: scenarios.ScenarioSource,
    out: FilePath | None = None,
    *,
    run: FilePath | None = None,
    labels: FilePath | None = None,
    label: str | None = None,
    protocol: Protocol | None = None,
    keep_speed: float | None = None,
    force: bool = False,
) -> Balance:
    """Find the weights that make the largest impact smallest. With `out`, write their scenario.

    With `run`, the agents' participation and informativeness are those measured in that run, with
    `labels` and `label` as in `analyze`. A run's folder may also stand in for the scenario.
    `keep_speed` is the least share of the speed of learning to keep: by default 0.1, or with
    forgetting 0.5.
    """
    source: scenarios.ScenarioSource | None = scenario
    if _is_run(scenario):
        if run is not None:
            raise InputError(f"{scenario} is a folder; with --run, give a scenario")
        source, run = None, scenarios.title(scenario)
    if keep_speed is not None and not 0 <= keep_speed <= 1:
        raise InputError(f"--keep-speed cannot be {keep_speed:g}; give a share from 0 to 1")
    if out is not None:
        check_writable(Path(out), force=force)

    if run is None:
        if labels is not None or label is not None:
            raise InputError("--labels and --label say what was true in a run, so they need --run")
        source, loaded = scenario, modelled(scenario, protocol=protocol)
        with located(scenarios.title(source)):
            problem = Problem.stated(loaded)
    else:
        if protocol is not None:
            raise InputError("a run is balanced under its own protocol; leave out --protocol")
        source, problem = _measured(source, run, labels, label)

    table = scenarios.read(source)
    entries = entries_of(table)
    result = balancing.balance(problem, entries, keep_speed)
    if out is not None:
        weights = enumerate(result.weights.items())
        changed = {place: new for place, (name, new) in weights if new != entries[name][1]}
        other = result.protocol if result.protocol != scenarios.load(table).protocol else None
        text = rewritten(_text(source, table), changed, other)
        with create_text(Path(out), force=force) as file:
            file.write(text)
    return result


def _is_run(source: scenarios.ScenarioSource) -> bool:
    """A bundled scenario's name comes before a folder's, as in every command."""
    if isinstance(source, Mapping):
        return False
    if Path(source).is_fifo():
        raise InputError(f"{source}: balance reads its scenario twice, so give a file, not a pipe")
    return Path(source).is_dir() and os.fspath(source).casefold() not in scenarios.BUNDLED


def _measured(
    source: scenarios.ScenarioSource | None,
    run: FilePath,
    labels: FilePath | None,
    label: str | None,
) -> tuple[scenarios.ScenarioSource, Problem]:
    """Without a scenario, the log's own serves, with the weights that held in most rounds."""
    view = view_of(run, WHOLE_RUN, labels, label)
    logged = view.log.scenario
    given = logged if source is None else scenarios.load(source)
    check_closed_form(given, run if source is None else scenarios.title(source))
    with located(run):
        _check_alike(given, logged)
    examination = examine(view)
    if source is None:
        weights = examination.policy.weights_or(logged.weights).tolist()
        agents = zip(logged.agents, weights, strict=True)
        reweighted = tuple(msgspec.structs.replace(agent, weight=w) for agent, w in agents)
        source = table_of(msgspec.structs.replace(logged, agents=reweighted))
    loaded = scenarios.load(source, protocol=logged.protocol)
    muted = {logged.agents[k].name for block in view.blocks() for k in block.policy.muted}
    with located(run):
        return source, Problem.measured(loaded, examination, muted)


def _check_alike(scenario: Scenario, logged: Scenario) -> None:
    for what, odd in {
        "agents": {a.name for a in scenario.agents} ^ {a.name for a in logged.agents},
        "hypotheses": set(scenario.hypotheses) ^ set(logged.hypotheses),
    }.items():
        if odd:
            raise InputError(
                f"the run and the scenario must have the same {what}, but only one of them has "
                + listing(sorted(odd), most=5)
            )


def _text(source: scenarios.ScenarioSource, table: Mapping[str, Any]) -> str:
    if isinstance(source, Mapping):
        return scenario_text(table, ["Weighted by `fleetfuse balance`."])
    path = Path(source)
    file = path if path.is_file() else scenarios.BUNDLED[str(path).casefold()]
    # With its own line endings, but for a lone CR, which TOML does not allow.
    return re.sub(r"\r(?!\n)", "\n", file.read_bytes().decode("utf-8-sig"))
