"""What the theory says of a scenario."""

from collections.abc import Iterable
from pathlib import Path

from fleetfuse import scenarios
from fleetfuse.api import FilePath
from fleetfuse.api.variants import variants
from fusion_core.arrays import Floats
from fusion_core.errors import InputError, listing, located
from fusion_core.files import create_text
from fusion_core.rules import Idle, Protocol
from fusion_core.scenario import Scenario
from impact_analysis.export import write_means
from impact_analysis.theory.informativeness import agents_without_theory
from impact_analysis.theory.mean import check_path_size, mean_log_ratios
from impact_analysis.theory.prediction import Prediction, predict


def theory(
    scenario: scenarios.ScenarioSource,
    *,
    protocols: Iterable[Protocol] = (),
    idle: Idle | None = None,
) -> dict[Protocol, Prediction]:
    """The steady state and each agent's impact, under the given protocols or under all three.

    `idle` replaces the form of every pin: the scenario's own, and those behind the impacts.
    """
    each = variants(_modelled(scenario, None), protocols, idle)
    return {variant.protocol: predict(variant, idle or "silent") for variant in each}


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
    loaded = _modelled(scenario, rounds)
    with located(scenarios.title(scenario)):
        if not loaded.truth:
            raise InputError("the mean at every round needs a truth")
        check_path_size(loaded)
    means = {each.protocol: mean_log_ratios(each) for each in variants(loaded, protocols, idle)}
    if out is not None:
        with create_text(Path(out), force=force) as file:
            write_means(loaded, means, file)
    return means


def _modelled(source: scenarios.ScenarioSource, rounds: int | None) -> Scenario:
    scenario = scenarios.load(source, rounds=rounds)
    if unmodelled := agents_without_theory(scenario):
        raise InputError(
            f"{scenarios.title(source)}: the theory needs a gaussian, categorical or poisson "
            "model, or the informativeness that `fleetfuse fit` measures, for "
            + listing(unmodelled)
        )
    return scenario
