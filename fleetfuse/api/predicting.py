"""What the theory says of a scenario."""

from collections.abc import Iterable
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from fleetfuse import scenarios
from fleetfuse.api import FilePath
from fusion_core.arrays import Floats
from fusion_core.errors import InputError, listing
from fusion_core.files import create_text
from fusion_core.rules import Idle, Protocol
from fusion_core.scenario import Scenario
from fusion_core.scenario.schema import keyword
from impact_analysis.export import write_means
from impact_analysis.theory.informativeness import agents_without_theory
from impact_analysis.theory.mean import mean_log_ratios
from impact_analysis.theory.prediction import Prediction, predict

_MAX_MEANS = 20_000_000  # rounds × hypotheses


def theory(
    scenario: scenarios.ScenarioSource,
    *,
    protocols: Iterable[Protocol] = (),
    idle: Idle | None = None,
) -> dict[Protocol, Prediction]:
    """The steady state and each agent's impact, under the given protocols or under all three.

    `idle` replaces the form of every pin: the scenario's own, and those behind the impacts.
    """
    variants = _variants(scenario, protocols, idle, None)
    return {variant.protocol: predict(variant, idle or "silent") for variant in variants}


def theory_by_round(
    scenario: scenarios.ScenarioSource,
    *,
    protocols: Iterable[Protocol] = (),
    idle: Idle | None = None,
    rounds: int | None = None,
    out: FilePath | None = None,
    force: bool = False,
) -> dict[Protocol, Floats]:
    """The exact mean of log μ(truth)/μ(θ), (rounds, hypotheses). With `out`, also as a CSV."""
    variants = _variants(scenario, protocols, idle, rounds)
    first, title = variants[0], scenarios.title(scenario)
    if not first.truth:
        raise InputError(f"{title}: the mean at every round needs a truth")
    if first.rounds > (most := _MAX_MEANS // len(first.hypotheses)):
        raise InputError(f"{title}: the mean at every round is limited to {most:,} rounds")
    means = {variant.protocol: mean_log_ratios(variant) for variant in variants}
    if out is not None:
        with create_text(Path(out), force=force) as file:
            write_means(first, means, file)
    return means


def _variants(
    source: scenarios.ScenarioSource,
    protocols: Iterable[Protocol],
    idle: Idle | None,
    rounds: int | None,
) -> list[Scenario]:
    scenario = scenarios.load(source, rounds=rounds)
    if unmodelled := agents_without_theory(scenario):
        raise InputError(
            f"{scenarios.title(source)}: the theory needs a gaussian, categorical or poisson "
            "model, or the informativeness that `fleetfuse fit` measures, for "
            + listing(unmodelled)
        )
    if idle is not None:
        form = keyword("idle", idle, get_args(Idle))
        pins = [replace(i, pin=replace(i.pin, idle=form)) for i in scenario.interventions]
        scenario = replace(scenario, interventions=tuple(pins))
    chosen = [keyword("protocol", protocol, get_args(Protocol)) for protocol in protocols]
    return [replace(scenario, protocol=protocol) for protocol in chosen or get_args(Protocol)]
