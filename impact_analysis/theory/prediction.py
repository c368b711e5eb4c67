"""Everything that the theory says about a scenario under its protocol."""

from collections import defaultdict
from dataclasses import replace

import msgspec
import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.rules import UNKNOWN, Idle, PinMask, Policy
from fusion_core.runlog import Origin
from fusion_core.scenario import Scenario
from impact_analysis.theory.exposure import DEFAULT_STRENGTH, Exposure, Lie, Lies
from impact_analysis.theory.fleet import Fleet
from impact_analysis.theory.impact import Impact, against_baseline, jain_index
from impact_analysis.theory.informativeness import informativeness
from impact_analysis.theory.regimes import Regime, average, under_intervention, wrong_weights


class AgentPrediction(msgspec.Struct, frozen=True):
    """With this agent alone pinned to the uniform belief."""

    log_ratio: dict[str, float]
    impact: float
    share: float
    threshold: dict[str, float] | None
    """The strength of misinformation in eq. 17. None if synchronous, or with forgetting."""
    weakest_lie: Lie | None
    """With which it alone overturns the decision. None if no lie would do."""


class Prediction(msgspec.Struct, frozen=True):
    """The steady state under the scenario's interventions. A value is infinite where it grows."""

    log_ratio: dict[str, float]
    growth: dict[str, float]
    """The log-ratio's mean step in rounds where nothing holds it back; empty if there are none."""
    impact: float
    fairness: float
    """Jain's index of the agents' impacts."""
    exposure: Exposure
    agents: dict[str, AgentPrediction]


def predict(
    scenario: Scenario, idle: Idle, origin: Origin = "recorded", strength: float = DEFAULT_STRENGTH
) -> Prediction:
    """`idle` is the form of the pins behind the agents' impacts, and `strength` the liars'."""
    fleet = Fleet.of(scenario, origin)
    size = len(scenario.agents), len(scenario.hypotheses)
    rounds = regime_rounds(scenario)
    masks = {regime: PinMask.of(regime.policy.pins, *size) for regime in rounds}
    states = np.array(sorted({regime.state for regime in rounds}))
    d = {state: informativeness(scenario, state, origin).mean for state in states.tolist()}

    def named(values: Floats, weights: Floats) -> dict[str, float]:
        wrong = np.flatnonzero(weights.any(axis=0))
        return {scenario.hypotheses[h]: float(values[h]) for h in wrong}

    def headline(regimes: list[Regime], values: list[Floats]) -> dict[str, float]:
        if not regimes:
            return {}
        weights = wrong_weights(*_states_and_shares(regimes, rounds), size[1])
        return named(average(np.array(values), weights), weights)

    chosen = under_intervention(rounds)
    steady = [fleet.log_ratio(d[r.state], masks[r], r.state) for r in chosen]
    growing = [regime for regime in rounds if fleet.grows(masks[regime])]

    shares = np.array(list(state_shares(rounds).values()))
    weights = wrong_weights(states, shares, size[1])
    each = np.array([fleet.log_ratio_with_each_pinned(d[s], idle) for s in states])
    impacts = impact_of_each(fleet, d, shares, idle)
    thresholds = None
    if scenario.protocol != "synchronous" and scenario.forgetting == 0:
        thresholds = average(np.array([threshold(fleet, d[s]) for s in states]), weights)

    chosen_states, chosen_shares = _states_and_shares(chosen, rounds)
    chosen_shares *= [bool(r.policy.pins) and not fleet.grows(masks[r]) for r in chosen]
    overall = impact_of(fleet, np.array(steady)[:, None], d, chosen_states, chosen_shares[:, None])
    lies = Lies(scenario, fleet, d)
    columns = zip(
        average(each, weights), impacts.value, impacts.shares(), lies.weakest(), strict=True
    )
    return Prediction(
        log_ratio=headline(chosen, steady),
        growth=headline(growing, [fleet.growth(d[r.state], masks[r]) for r in growing]),
        impact=float(overall.value[0]),
        fairness=jain_index(impacts.shares()),
        exposure=lies.exposure(strength),
        agents={
            scenario.agents[k].name: AgentPrediction(
                named(log_ratio, weights),
                float(impact),
                float(share),
                None if thresholds is None else named(thresholds[k], weights),
                lie,
            )
            for k, (log_ratio, impact, share, lie) in enumerate(columns)
        },
    )


def impact_of(
    fleet: Fleet, log_ratios: Floats, d: dict[int, Floats], states: Ints, shares: Floats
) -> Impact:
    """The impact of steady states (states, columns, hypotheses), less that of nobody pinned."""
    baseline = None
    if fleet.forgetting > 0:
        baseline = np.array([[fleet.unpinned_log_ratio(d[s], s)] for s in states.tolist()])
    return Impact.of(*against_baseline(log_ratios, baseline, states, shares))


def impact_of_each(fleet: Fleet, d: dict[int, Floats], shares: Floats, idle: Idle) -> Impact:
    """Of pinning one agent at a time to uniform. `shares` has an entry for each state in `d`."""
    each = np.array([fleet.log_ratio_with_each_pinned(d[state], idle) for state in d])
    return impact_of(fleet, each, d, np.array(list(d)), shares[:, None] * fleet.audible(idle))


def threshold(fleet: Fleet, informativeness: Floats) -> Floats:
    """Eq. 17, (agents, hypotheses): the lie at which eq. 13 and eq. 15 cross."""
    symmetric = replace(fleet, symmetric=True).log_ratio_with_each_pinned(informativeness, "silent")
    printed = replace(fleet, symmetric=False).log_ratio_with_each_pinned(informativeness, "uniform")
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return (symmetric - printed) / (1 - fleet.participation[:, None])


def regime_rounds(scenario: Scenario) -> dict[Regime, float]:
    """The rounds of each. Without a truth, the states are as frequent as in training, or equal."""
    frequencies = scenario.training_rows or [1] * len(scenario.hypotheses)
    rounds: dict[Regime, float] = defaultdict(float)
    for phase in scenario.phases():
        for state, frequency in (
            enumerate(frequencies) if phase.state == UNKNOWN else [(phase.state, 1)]
        ):
            rounds[Regime(state, Policy(phase.pins))] += frequency * len(phase.rounds)
    return rounds


def state_shares(rounds: dict[Regime, float]) -> dict[int, float]:
    """The share of the rounds of each state that occurs, in the order of the hypotheses."""
    shares = dict.fromkeys(sorted({regime.state for regime in rounds}), 0.0)
    total = sum(rounds.values())
    for regime, count in rounds.items():
        shares[regime.state] += count / total
    return shares


def _states_and_shares(regimes: list[Regime], rounds: dict[Regime, float]) -> tuple[Ints, Floats]:
    counts = np.array([rounds[regime] for regime in regimes])
    return np.array([regime.state for regime in regimes]), counts / counts.sum()
