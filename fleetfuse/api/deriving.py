"""New runs from evidence that is already known: a replay of a log, or another system's CSV."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import get_args

from fleetfuse import folders, scenarios
from fleetfuse.api import FilePath, Pins, Progress, Time, beliefs_of, several
from fleetfuse.api.logs import analyze, window_of
from fusion_core.errors import InputError
from fusion_core.models import Scores
from fusion_core.rules import Idle, PoolingRule, Protocol
from fusion_core.runlog import RunLog
from fusion_core.scenario.names import fold
from fusion_core.scenario.schema import keyword
from impact_analysis.analysis import Analysis
from impact_analysis.refusion import replaying
from impact_analysis.refusion.changes import Changes
from impact_analysis.refusion.decisions import read_decisions
from impact_analysis.refusion.importing import import_decisions
from impact_analysis.refusion.layouts import Reading, Values


def replay(
    run: FilePath,
    out: FilePath,
    *,
    pin: Pins | None = None,
    log_pin: Mapping[str, Sequence[float]] | None = None,
    idle: Idle | None = None,
    release: Iterable[str] = (),
    mute: Iterable[str] = (),
    weight: Mapping[str, float] | None = None,
    rounds: str | None = None,
    since: Time | None = None,
    until: Time | None = None,
    participation: Mapping[str, float] | None = None,
    protocol: Protocol | None = None,
    forgetting: float | None = None,
    pooling: PoolingRule | None = None,
    guard: bool | None = None,
    on_progress: Progress | None = None,
) -> Analysis:
    """Write the run that there would have been under some changes, and analyse it.

    `pin` maps an agent, a group or a pattern to "uniform" or to probabilities, and `log_pin` to
    their logarithms. Pins, `release`, `mute` and `weight` hold in the given `rounds` or times, or
    throughout. The other changes hold throughout, and are refused if the log cannot answer them.
    The pooling rule and the guard stay as they were in the run, unless given.
    """
    changes = Changes(
        pin=beliefs_of(pin or {}),
        log_pin=log_pin or {},
        idle=idle or "silent",
        release=several(release),
        mute=several(mute),
        weight=weight or {},
        participation=participation or {},
        protocol=protocol,
        forgetting=forgetting,
        pooling=pooling,
        guard=guard,
    )
    log, window = RunLog(Path(run)), window_of(rounds, since, until)
    with folders.staged(Path(out)) as draft:
        replaying.replay(log, changes, window, draft, on_progress)
    return analyze(out)


def import_run(
    data: FilePath,
    out: FilePath,
    *,
    values: Values | None = None,
    logs: bool = False,
    prior: Sequence[float] | None = None,
    hypotheses: Sequence[str] | None = None,
    time: str | None = None,
    agent: str | None = None,
    label: str | None = None,
    probability: Iterable[str] = (),
    period: float | None = None,
    weight: Mapping[str, float] | None = None,
    forgetting: float | None = None,
    scenario: scenarios.ScenarioSource | None = None,
    on_progress: Progress | None = None,
) -> Analysis:
    """Fuse another system's CSV of timed soft decisions into a run, and analyse it.

    `values` must say whether each is the "scores" of one observation or running "posteriors", and
    `logs` that they are logarithms. `prior` is the classifiers' training prior. `time`, `agent`
    and `label` name columns, and `probability` those that hold the chance of the second of two
    `hypotheses`. `period` is a round's length in seconds. A `scenario` supplies the hypotheses,
    weights, protocol and pins, and the models for a verdict.
    """
    if prior is not None and hypotheses is None and scenario is None:
        raise InputError("--prior has an entry for each hypothesis, so name them with --hypotheses")
    loaded = None
    if scenario is not None:
        if weight or hypotheses:
            raise InputError("the scenario gives the weights and the hypotheses; change them there")
        loaded = scenarios.load(scenario, forgetting=forgetting)
        hypotheses, label = loaded.hypotheses, label or loaded.label
    kind = None if values is None else keyword("values", values, get_args(Values))
    stated = {
        fold(each.name): each.model.prior
        for each in (loaded.agents if loaded else ())
        if isinstance(each.model, Scores) and each.model.prior
    }
    reading = Reading(
        kind, logs, prior, hypotheses, time, agent, label, several(probability), stated
    )
    with folders.staged(Path(out)) as draft:
        import_decisions(
            read_decisions(Path(data), reading),
            Path(data),
            draft,
            scenario=loaded,
            period=period,
            weights=weight or {},
            forgetting=forgetting,
            on_progress=on_progress,
        )
    return analyze(out)
