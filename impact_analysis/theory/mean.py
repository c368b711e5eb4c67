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

from functools import cached_property

import numpy as np

from fusion_core.arrays import Floats
from fusion_core.errors import InputError
from fusion_core.rules import PinMask
from fusion_core.runlog import Origin
from fusion_core.scenario import Scenario
from impact_analysis.theory.fleet import Fleet
from impact_analysis.theory.informativeness import informativeness

_MAX_ENTRIES = 20_000_000  # rounds × hypotheses
_BRIEF = 100  # rounds that are sooner stepped than asked whether they settle


class MeanStep:
    """One round of the recursion, on the means of λ and of each prior, (1 + agents, hypotheses)."""

    def __init__(self, fleet: Fleet, pins: PinMask, d: Floats) -> None:
        self.fleet, self.pins = fleet, pins
        beta, p, weights = 1 - fleet.forgetting, fleet.participation, fleet.weights
        free, said = ~pins.pinned, np.where(pins.pinned[:, None], pins.beliefs, -d)
        heard = weights @ np.where(pins.always_heard, 1.0, p)
        cut_off = (1 - p) * fleet.symmetric
        echo = p * weights * cut_off
        # Every row takes some of λ' and of λ, and keeps some of itself. The first is λ' itself.
        self._reads = np.zeros((2, 1 + len(p)))
        self._reads[:, 0], self._reads[0, 1:] = (beta * (1 - heard), 1), beta * fleet.pull * free
        self._takes = np.vstack([[1, 0], np.c_[1 - cut_off, -beta * echo * ~pins.always_heard]])
        self._keeps = np.append(0, beta * (echo * free + cut_off))[:, None]
        self._gains = self._takes[:, :1] * (fleet.pull @ said)
        self._gains[1:] += echo[:, None] * said - (cut_off * fleet.listening)[:, None] * d

    def __call__(self, means: Floats) -> Floats:
        after: Floats = self._takes.dot(self._reads.dot(means))
        after += self._gains
        if self.fleet.symmetric:
            after += self._keeps * means
        return after

    @cached_property
    def settling(self) -> int:
        """After so many rounds the transient is gone to the last digit."""
        free = PinMask.of((), *self.pins.beliefs.shape)  # a pinned agent's prior must settle too
        return 3 + int(40 * max(map(self.fleet.time_constant, (self.pins, free))))


class MeanPath:
    def __init__(self, start: Floats, agents: int) -> None:
        """From a log-belief that the server and every agent share."""
        self._before = self._means = np.tile(start, (1 + agents, 1))
        self._step: MeanStep | None = None
        self._age = 0  # the rounds under that step

    def advance(self, rounds: int, step: MeanStep, state: int) -> Floats:
        """E log μ(truth)/μ(θ) for so many more rounds, (rounds, hypotheses)."""
        age = self._age if step is self._step else 0
        self._step, self._age = step, age + rounds
        stepped = min(rounds, max(0, step.settling - age)) if self._age > _BRIEF else rounds
        path = np.empty((rounds, self._means.shape[1]))
        for row in range(stepped):
            self._before, self._means = self._means, step(self._means)
            path[row] = self._means[0]
        if left := rounds - stepped:  # from here on, each step is the same
            stride = (self._means - self._before) * (step.fleet.forgetting == 0)
            stride[0] *= step.fleet.grows(step.pins)
            path[stepped:] = self._means[0] + np.arange(1, left + 1)[:, None] * stride[0]
            self._before, self._means = self._before + left * stride, self._means + left * stride
        return path[:, state, None] - path


def check_path_size(scenario: Scenario) -> None:
    if scenario.rounds > (most := _MAX_ENTRIES // len(scenario.hypotheses)):
        raise InputError(f"rounds is above the limit of {most:,} for a mean at every round")


def mean_log_ratios(scenario: Scenario, origin: Origin = "recorded") -> Floats:
    """E log μ(truth)/μ(θ), (rounds, hypotheses), for a scenario that has a truth."""
    fleet, size = Fleet.of(scenario, origin), (len(scenario.agents), len(scenario.hypotheses))
    states = {change.state for change in scenario.truth}
    d = {state: informativeness(scenario, state, origin).mean for state in states}
    path, parts = MeanPath(np.zeros(size[1]), size[0]), []
    for phase in scenario.phases():
        step = MeanStep(fleet, PinMask.of(phase.pins, *size), d[phase.state])
        parts.append(path.advance(len(phase.rounds), step, phase.state))
    return np.concatenate(parts)
