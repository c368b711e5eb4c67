"""Sums over trials, which is all that a simulation keeps of them."""

from dataclasses import dataclass
from threading import Event
from typing import Self

import numpy as np

from fusion_core.arrays import Floats
from fusion_core.rules import decide
from fusion_core.scenario import Phase, Scenario
from impact_analysis.analysis.batches import BATCHES
from impact_analysis.simulation.draws import Draws, Participation
from impact_analysis.simulation.plan import Plan
from impact_analysis.simulation.sensors import Sensors
from impact_analysis.simulation.trials import Pooling, Trials

BLOCK_ENTRIES = 2**16
"""Trials × agents × log-ratios in one array: small enough to stay in the cache, and large
enough that threads spend their time in NumPy and not waiting for the interpreter."""

_LEAST_TRIALS = 64
_LEAST_DRAWN = 2**18
_ENTRIES_FOR_A_CALL = 2**12
_MOST_ENTRIES = 2**22


@dataclass
class Totals:
    trials: int
    right: int
    path: Floats  # (rounds, hypotheses)
    mean: Floats  # (2, hypotheses), of each trial's own log-ratio and growth
    scatter: Floats  # the same shape: the sum of squares about `mean`
    groups: Floats  # (BATCHES, regimes, hypotheses)
    group_sizes: Floats
    aside: Floats  # (2, agents): rounds set aside, of all and of those that count

    def merge(self, other: Self) -> None:
        """Chan's update, which keeps the variance exact beside a large mean."""
        shift, together = other.mean - self.mean, self.trials + other.trials
        self.scatter += other.scatter + shift**2 * self.trials * other.trials / together
        self.mean += shift * other.trials / together
        self.trials = together
        self.right += other.right
        self.path += other.path
        self.groups += other.groups
        self.group_sizes += other.group_sizes
        self.aside += other.aside


class _Meter:
    def __init__(self, plan: Plan, trials: int) -> None:
        self._plan = plan
        hypotheses = len(plan.scenario.hypotheses)
        self._right = 0
        self._path = np.zeros((plan.scenario.rounds, hypotheses))
        self._sums = np.zeros((2, len(plan.states), hypotheses, trials))  # of beliefs, and steps
        self._aside = np.zeros((2, len(plan.scenario.agents)))

    def add(self, phase: Phase, rounds: range, history: Floats, aside: Floats) -> None:
        beliefs = history.transpose(0, 2, 1)
        self._path[rounds.start - 1 : rounds.stop - 1] = beliefs[1:].sum(axis=2)
        self._aside[0] += aside.sum(axis=0)
        regime, counted = self._plan.counted[phase]
        if (skip := max(counted.start - rounds.start, 0)) < len(rounds):
            self._sums[0, regime] += beliefs[skip + 1 :].sum(axis=0)
            self._sums[1, regime] += beliefs[-1] - beliefs[skip]
            self._aside[1] += aside[skip:].sum(axis=0)
        if (skip := max(self._plan.scenario.rounds // 2 + 1 - rounds.start, 0)) < len(rounds):
            self._right += int((decide(history[skip + 1 :]) == phase.state).sum())

    def totals(self) -> Totals:
        plan, trials = self._plan, self._sums.shape[-1]
        truth = self._sums[:, np.arange(len(plan.states)), plan.states, None]
        means = (truth - self._sums) / plan.counts[:, None, None]
        each = np.einsum("frh,frht->fht", plan.weights, means)
        states = plan.scenario.states(range(1, plan.scenario.rounds + 1))
        return Totals(
            trials=trials,
            right=self._right,
            path=np.take_along_axis(self._path, states[:, None], axis=1) - self._path,
            mean=each.mean(axis=2),
            scatter=each.var(axis=2) * trials,
            groups=np.array([means[0, ..., n::BATCHES].sum(axis=2) for n in range(BATCHES)]),
            group_sizes=np.array([float(len(range(n, trials, BATCHES))) for n in range(BATCHES)]),
            aside=self._aside,
        )


def run_block(
    plans: list[Plan],
    sensors: Sensors,
    block: int,
    trials: int,
    pooling: Pooling | None,
    participation: Participation | None,
    abandoned: Event,
) -> list[Totals]:
    """One block of trials under each plan. The plans differ only in their protocol."""
    scenario = plans[0].scenario
    draws = Draws(scenario, sensors, block, trials, participation)
    lanes = [(Trials(plan.scenario, trials, pooling), _Meter(plan, trials)) for plan in plans]
    stride = _stride(scenario, sensors, trials)
    for phase in plans[0].counted:
        for lane, _ in lanes:
            lane.pin(phase.pins)
        for start in range(0, len(phase.rounds), stride):
            if abandoned.is_set():
                return []
            rounds = phase.rounds[start : start + stride]
            evidence, speaking = draws.evidence(rounds, phase.state), draws.speaking(rounds)
            noise = draws.noise(rounds, phase.pins)
            for lane, meter in lanes:
                meter.add(phase, rounds, *lane.advance(evidence, speaking, noise))
    return [meter.totals() for _, meter in lanes]


def block_count(scenario: Scenario, trials: int) -> int:
    entries = len(scenario.agents) * (len(scenario.hypotheses) - 1)
    least = min(_LEAST_TRIALS, _MOST_ENTRIES // entries)
    return -(-trials // max(BLOCK_ENTRIES // entries, least))


def _stride(scenario: Scenario, sensors: Sensors, trials: int) -> int:
    """How many rounds to draw at a time, so that few trials or many unlike models stay fast."""
    entries = trials * len(scenario.agents) * (len(scenario.hypotheses) - 1)
    wanted = min(max(_LEAST_DRAWN, len(sensors.sources) * _ENTRIES_FOR_A_CALL), _MOST_ENTRIES)
    return max(1, wanted // entries)
