"""The exact mean of the fused log-ratio at every round, while the truth and the pins change.

With a_k the mean of agent k's prior:

    ψ_k = β a_k + d_k
    u_k = ψ_k − β λ, or c_k − β λ if pinned         its push when it speaks
    v_k = 0, or −β λ under idle="uniform"           its push when it is silent
    λ' = β λ + Σ π_k (p_k u_k + (1 − p_k) v_k)
    a_k' = λ'                                        synchronous, asymmetric
    a_k' = p_k (λ' + π_k (1 − p_k)(u_k − v_k)) + (1 − p_k) ψ_k       symmetric

The recursion runs on log-beliefs up to a constant, which a change of truth leaves meaningful.
"""

import numpy as np

from fusion_core.arrays import Floats
from fusion_core.rules import PinMask
from fusion_core.scenario import Scenario
from impact_analysis.theory.fleet import Fleet
from impact_analysis.theory.informativeness import informativeness


def mean_log_ratios(scenario: Scenario) -> Floats:
    """E log μ(truth)/μ(θ), (rounds, hypotheses), for a scenario that has a truth."""
    fleet = Fleet.of(scenario, "recorded")
    size = len(scenario.agents), len(scenario.hypotheses)
    beta, p, weights = 1 - fleet.forgetting, fleet.participation[:, None], fleet.weights
    fused: Floats = np.zeros(size[1])
    priors = fused
    means = np.empty((scenario.rounds, size[1]))
    for phase in scenario.phases():
        pins = PinMask.of(phase.pins, *size)
        pinned, always_heard = pins.pinned[:, None], pins.always_heard[:, None]
        evidence = -informativeness(scenario, phase.state, "recorded").mean
        for number in phase.rounds:
            carried, faded = beta * priors, beta * fused
            speaking = np.where(pinned, pins.beliefs, carried + evidence) - faded
            silent = always_heard * -faded
            fused = faded + weights @ (p * speaking + (1 - p) * silent)
            priors = fused
            if fleet.symmetric:
                answered = fused + weights[:, None] * (1 - p) * (speaking - silent)
                priors = p * answered + (1 - p) * (carried + fleet.listening[:, None] * evidence)
            means[number - 1] = fused[phase.state] - fused
    return means
