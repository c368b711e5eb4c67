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

import math

import numpy as np

from fusion_core.arrays import Floats
from fusion_core.errors import InputError
from fusion_core.rules import PinMask
from fusion_core.runlog import Origin
from fusion_core.scenario import Scenario
from impact_analysis.theory.fleet import Fleet
from impact_analysis.theory.informativeness import informativeness

_MAX_ENTRIES = 20_000_000  # rounds × hypotheses


class MeanPath:
    def __init__(self, start: Floats) -> None:
        """From a log-belief that the server and every agent share."""
        self._fused = self._priors = start

    def advance(self, rounds: int, fleet: Fleet, pins: PinMask, d: Floats, state: int) -> Floats:
        """E log μ(truth)/μ(θ) for so many more rounds, (rounds, hypotheses)."""
        path = np.empty((rounds, len(self._fused)))
        settling = math.inf
        if rounds > 100:
            free = PinMask.of((), *d.shape)  # a pinned agent's own prior must settle too
            settling = 2 + 40 * max(fleet.time_constant(pins), fleet.time_constant(free))
        for done in range(1, rounds + 1):
            fused, priors = self._fused, self._priors
            self._step(fleet, pins, -d)
            path[done - 1] = self._fused
            if done > settling:
                # The transient is gone to the last digit: from here on, each step is the same.
                ahead = np.arange(1, rounds - done + 1)[:, None] * fleet.grows(pins)
                path[done:] = self._fused + ahead * (self._fused - fused)
                if fleet.forgetting == 0:
                    self._priors = self._priors + (rounds - done) * (self._priors - priors)
                self._fused = path[-1].copy()
                break
        return path[:, state, None] - path

    def _step(self, fleet: Fleet, pins: PinMask, evidence: Floats) -> None:
        beta, p = 1 - fleet.forgetting, fleet.participation[:, None]
        carried, faded = beta * self._priors, beta * self._fused
        speaking = np.where(pins.pinned[:, None], pins.beliefs, carried + evidence) - faded
        silent = pins.always_heard[:, None] * -faded
        self._fused = self._priors = faded + fleet.weights @ (p * speaking + (1 - p) * silent)
        if fleet.symmetric:
            answered = self._fused + fleet.weights[:, None] * (1 - p) * (speaking - silent)
            self._priors = p * answered + (1 - p) * (carried + fleet.listening[:, None] * evidence)


def check_path_size(scenario: Scenario) -> None:
    if scenario.rounds > (most := _MAX_ENTRIES // len(scenario.hypotheses)):
        raise InputError(f"rounds is above the limit of {most:,} for a mean at every round")


def mean_log_ratios(scenario: Scenario, origin: Origin = "recorded") -> Floats:
    """E log μ(truth)/μ(θ), (rounds, hypotheses), for a scenario that has a truth."""
    fleet, size = Fleet.of(scenario, origin), (len(scenario.agents), len(scenario.hypotheses))
    states = {change.state for change in scenario.truth}
    d = {state: informativeness(scenario, state, origin).mean for state in states}
    path = MeanPath(np.zeros(size[1]))
    return np.concatenate(
        [
            path.advance(len(p.rounds), fleet, PinMask.of(p.pins, *size), d[p.state], p.state)
            for p in scenario.phases()
        ]
    )
