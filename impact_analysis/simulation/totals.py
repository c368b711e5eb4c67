"""Sums over trials, which is all that a simulation keeps of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fusion_core.arrays import Floats
from fusion_core.rules import decide
from fusion_core.scenario import Phase
from impact_analysis.analysis.batches import BATCHES
from impact_analysis.simulation.plan import Plan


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


class Meter:
    """Adds up one block of trials, as its rounds come."""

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
