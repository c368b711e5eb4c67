"""How a fleet's figures respond to its weights, with the derivatives that a search needs.

The formulas are those of `theory.fleet` and `theory.impact`. An agent's impact depends on the
others only through sums over the fleet, so a gradient costs no more than the values do.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fusion_core.arrays import Floats
from impact_analysis.balance.problem import Problem

NOTHING = -1e250  # the logarithm of an impact of 0
NEGLIGIBLE = 1e-30  # nothing smaller is divided by


class Slopes(NamedTuple):
    """The derivatives of some function by the results of the same names."""

    log_doubt: float
    speeds: Floats
    lies: Floats


def evidence_of(problem: Problem) -> Floats:
    """(states, wrong hypotheses, agents + 1). The last column, all zeros, stands for nobody."""
    each = [
        np.delete(problem.fleet.per_round(d), state, axis=1).T
        for state, d in problem.informativeness.items()
    ]
    return np.ascontiguousarray(np.pad(each, [(0, 0), (0, 0), (0, 1)]))


class Response:
    """At one set of weights. Columns are each agent pinned to uniform, and then nobody."""

    def __init__(self, problem: Problem, evidence: Floats, weights: Floats) -> None:
        self._fleet = fleet = replace(problem.fleet, weights=weights)
        self._evidence = evidence
        gain, pull, lag = columns = np.zeros((3, len(weights) + 1))
        columns[:, :-1] = fleet.gain, fleet.pull, fleet.lag
        drives = evidence * gain
        drive = drives.sum(axis=2)
        restraint = fleet.restraint(pull, lag.sum() - lag)
        settles = restraint > 0  # elsewhere the log-ratio grows, and no doubt is left
        self._restraint = np.where(settles, np.maximum(restraint, NEGLIGIBLE), 1.0)
        rest = drive[..., None] - drives
        self._log_ratios = rest / self._restraint

        log_odds, self._part_of_state = _log_sum(-self._log_ratios, axis=1)
        log_doubts = -np.logaddexp(0, -log_odds)
        self._belief = -np.expm1(log_doubts)
        log_doubt, self._part_of_run = _log_sum(np.log(problem.shares)[:, None] + log_doubts, 0)
        log_doubt = np.where(settles, log_doubt, NOTHING)

        pinned, self.log_doubt = log_doubt[:-1], float(log_doubt[-1])
        rise = pinned - self.log_doubt
        apart = np.abs(rise) > 1e-14
        gap = np.where(apart, -np.expm1(-np.abs(rise)), 1.0)
        self._leverage = np.where(rise > 0, 1 / gap, 1 - 1 / gap)
        larger = np.maximum(pinned, self.log_doubt)
        self.log_impacts: Floats = np.where(apart, larger + np.log(gap), NOTHING)
        """Of their sizes, (agents,)."""
        self.speeds: Floats = drive / (1 + lag.sum())
        """(states, wrong hypotheses), with nobody pinned."""
        self._pull = np.maximum(fleet.pull, NEGLIGIBLE)
        self._lies = rest[..., :-1] / self._pull
        self.lies: Floats = np.where(fleet.pull > 0, self._lies, np.inf)
        """The weakest that overturn, (states, wrong hypotheses, agents). They may be negative."""

    def gradient(self, by_impacts: Floats, slopes: Slopes) -> Floats:
        """Of a function of the results, given its derivatives, by the weights' logarithms."""
        fleet, beta = self._fleet, 1 - self._fleet.forgetting
        by_pinned = by_impacts * self._leverage
        by_doubts = np.append(by_pinned, slopes.log_doubt + (by_impacts - by_pinned).sum())
        by_odds = by_doubts * self._part_of_run * self._belief
        by_rest = -(by_odds / self._restraint)[:, None] * self._part_of_state
        by_restraint = -(by_rest * self._log_ratios).sum(axis=(0, 1))

        by_rest[..., :-1] += slopes.lies / self._pull
        slowed = slopes.speeds / (1 + fleet.lag.sum())
        by_drive = by_rest.sum(axis=2) + slowed
        by_gain = ((by_drive[..., None] - by_rest) * self._evidence).sum(axis=(0, 1))[:-1]
        by_lag = beta * fleet.forgetting * (by_restraint.sum() - by_restraint[:-1])
        by_lag -= (slowed * self.speeds).sum()
        # Both π w and the lag grow as π to the power of 1 + β lag.
        own = (by_gain * fleet.gain + by_lag * fleet.lag) * (1 + beta * fleet.lag)
        own -= (slopes.lies * self._lies).sum(axis=(0, 1))
        return np.asarray(own + beta * by_restraint[:-1] * fleet.pull)


def _log_sum(logs: Floats, axis: int) -> tuple[Floats, Floats]:
    """The logarithm of a sum, and each term's part of it."""
    top = logs.max(axis=axis, keepdims=True)
    terms = np.exp(logs - top)
    total = terms.sum(axis=axis, keepdims=True)
    return (top + np.log(total)).squeeze(axis), terms / total
