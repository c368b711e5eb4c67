"""What the theory says of a scenario."""

import logging
from collections.abc import Iterable
from pathlib import Path

from fleetfuse import scenarios
from fleetfuse.api import FilePath
from fleetfuse.api.variants import variants
from fusion_core.arrays import Floats
from fusion_core.errors import InputError, listing, located
from fusion_core.files import create_text
from fusion_core.models import MAX_EVIDENCE
from fusion_core.rules import Idle, Protocol
from fusion_core.scenario import Scenario
from impact_analysis.export import write_means
from impact_analysis.theory.exposure import DEFAULT_STRENGTH
from impact_analysis.theory.informativeness import agents_without_theory
from impact_analysis.theory.mean import check_path_size, mean_log_ratios
from impact_analysis.theory.prediction import Prediction, predict

logger = logging.getLogger("fleetfuse")


def theory(
    scenario: scenarios.ScenarioSource,
    *,
    protocols: Iterable[Protocol] = (),
    idle: Idle | None = None,
    rounds: int | None = None,
    strength: float = DEFAULT_STRENGTH,
) -> dict[Protocol, Prediction]:
    """The steady state, impacts and exposure, under the given protocols or under all three.

    `idle` replaces the form of every pin: the scenario's own, and those behind the impacts.
    `rounds` matters where the truth or the pins change, since it sets each stretch's share.
    `strength` is the lie, in nats, for which the smallest coalition is found.
    """
    if not 0 <= strength <= MAX_EVIDENCE:
        raise InputError(f"--strength cannot be {strength:g}; give 0 to {MAX_EVIDENCE:g} nats")
    loaded = modelled(scenario, rounds=rounds)
    if loaded.guard:
        logger.warning("the theory is that of the fleet without its guard; `simulate` has it on")
    if any(agent.faults for agent in loaded.agents):
        logger.warning("the theory is that of sound sensors; `simulate` emulates the faults")
    return {
        each.protocol: predict(each, idle or "silent", strength=float(strength))
        for each in variants(loaded, protocols, idle)
    }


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
    loaded = modelled(scenario, rounds=rounds)
    with located(scenarios.title(scenario)):
        if not loaded.truth:
            raise InputError("the mean at every round needs a truth")
        check_path_size(loaded)
    means = {each.protocol: mean_log_ratios(each) for each in variants(loaded, protocols, idle)}
    if out is not None:
        with create_text(Path(out), force=force) as file:
            write_means(loaded, means, file)
    return means


def check_closed_form(scenario: Scenario, title: FilePath) -> None:
    if scenario.pooling != "geometric":
        raise InputError(
            f"{title}: no closed form holds for {scenario.pooling} pooling, only for geometric; "
            "`simulate` and `run` measure it"
        )


def modelled(source: scenarios.ScenarioSource, **overrides: object) -> Scenario:
    """The scenario, which must say how informative every agent is."""
    scenario = scenarios.load(source, **overrides)
    check_closed_form(scenario, scenarios.title(source))
    if unmodelled := agents_without_theory(scenario):
        raise InputError(
            f"{scenarios.title(source)}: the theory needs a gaussian, categorical or poisson "
            "model, or the informativeness that `fleetfuse fit` measures, for "
            + listing(unmodelled)
        )
    return scenario
