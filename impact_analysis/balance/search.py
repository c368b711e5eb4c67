"""The minimax search.

    minimise t    subject to    |impact of k| ≤ t           for every agent
                                speed ≥ the least allowed   against each hypothesis now ruled out
                                doubt + t ≤ its value now

The last two bar the useless optimum: a fleet that learns nothing has nothing to lose to a pin.

Everything is in logarithms. The constraints enter an augmented Lagrangian, which L-BFGS-B
minimises. A step of that is linear in the number of agents, where one of SLSQP is cubic. The
problem is not convex, so the search starts from three places.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from fusion_core.arrays import Bools, Floats, Ints
from impact_analysis.balance.problem import Problem
from impact_analysis.balance.response import Response, evidence_of

LEAST_WEIGHT = 1e-3  # of an equal share, so that every agent stays in the fleet
TOLERANCE = 1e-3  # relative: a smaller gain or breach is rounding
_STAGES = 12
_STEPS = 120


@dataclass(frozen=True)
class Simplex:
    """Weights as a function of one unbounded number for each group that is free to move."""

    fixed: Floats
    """(agents,), with 0 for the free."""
    free: Bools
    groups: Ints
    """For each free agent, its group, counted from 0."""

    @property
    def _room(self) -> float:
        return float(1 - self.fixed.sum())

    def weights(self, position: Floats) -> Floats:
        weights, least = self.fixed.copy(), LEAST_WEIGHT / len(self.groups)
        weights[self.free] = self._room * (
            least + (1 - LEAST_WEIGHT) * softmax(position[self.groups])
        )
        return weights

    def position(self, relative: Floats) -> Floats:
        """Where the free agents' weights are about in these proportions."""
        return np.log(np.bincount(self.groups, relative) / np.bincount(self.groups))

    def gradient(self, position: Floats, by_weights: Floats) -> Floats:
        """By the position, from that by the free agents' weights."""
        parts = softmax(position[self.groups])
        each = parts * (by_weights - parts @ by_weights)
        return self._room * (1 - LEAST_WEIGHT) * np.bincount(self.groups, each)


class Search:
    def __init__(self, problem: Problem, keep_speed: float) -> None:
        self._problem, self._evidence = problem, evidence_of(problem)
        self._now = now = self._at(problem.fleet.weights)
        self._ruled_out = now.speeds > 0
        self._slowest = now.speeds.min(where=self._ruled_out, initial=np.inf)
        self._keep_speed = keep_speed
        self._most_doubt = float(np.logaddexp(now.log_doubt, now.log_impacts.max()))

    def best(self, simplex: Simplex) -> Floats | None:
        """None unless some weights within the limits beat the present ones."""
        best, least = None, self._now.log_impacts.max() - TOLERANCE
        for start in self._starts(simplex):
            for weights in self._descend(simplex, start):
                response = self._at(weights)
                level = response.log_impacts.max()
                if level < least and self._breaches(response, level).max() < TOLERANCE / 10:
                    best, least = weights, level
        return best

    def limits_met(self, weights: Floats) -> tuple[bool, bool]:
        """Whether these weights lie on the limit of speed, and on that of doubt."""
        response = self._at(weights)
        met = self._breaches(response, response.log_impacts.max()) > -TOLERANCE
        return bool(met[1:].any()), bool(met[0]) and self._problem.fleet.forgetting > 0

    def _at(self, weights: Floats) -> Response:
        return Response(self._problem, self._evidence, weights)

    def _breaches(self, response: Response, level: float) -> Floats:
        """Positive past the limit of doubt, and then past each of speed."""
        doubt = np.logaddexp(response.log_doubt, level) - self._most_doubt
        return np.append(doubt, self._keep_speed - response.speeds[self._ruled_out] / self._slowest)

    def _starts(self, simplex: Simplex) -> list[Floats]:
        """An equal pull for all, equal weights, and the present ones."""
        fleet, free = self._problem.fleet, simplex.free
        relative = [
            1 / fleet.participation[free].clip(1e-6),
            np.ones(free.sum()),
            fleet.weights[free].clip(LEAST_WEIGHT / free.sum()),
        ]
        positions = [simplex.position(each / each.sum()) for each in relative]
        return list({each.round(9).tobytes(): each for each in positions}.values())

    def _descend(self, simplex: Simplex, position: Floats) -> Iterator[Floats]:
        """The weights after each stage. The level, log t, is the last of the variables."""
        start = self._at(simplex.weights(position))
        level, agents = start.log_impacts.max(), len(start.log_impacts)
        if level < -1e100:  # nobody has any impact
            return
        # Without forgetting, log C is about −λ, and moves in proportion to its size.
        scale = max(1.0, -level) if self._problem.fleet.forgetting == 0 else 1.0
        limits = len(self._breaches(start, level))
        stiffness = np.append(np.full(agents, 10 / agents), np.full(limits, 10.0))
        prices = np.zeros(agents + limits)

        def lagrangian(point: Floats) -> tuple[float, Floats, Floats]:
            weights, level = simplex.weights(point[:-1]), point[-1] * scale
            response = self._at(weights)
            breaches = np.append(response.log_impacts - level, self._breaches(response, level))
            breaches[: agents + 1] /= scale
            forces = (prices + stiffness * breaches.clip(-1e100)).clip(0)
            by_impacts, by_limit = forces[:agents] / scale, forces[agents] / scale
            part = np.exp(level - np.logaddexp(response.log_doubt, level))
            by_speeds = np.zeros(self._ruled_out.shape)
            by_speeds[self._ruled_out] = -forces[agents + 1 :] / self._slowest
            by_logs = response.gradient(by_impacts, by_limit * (1 - part), by_speeds)
            gradient = np.append(
                simplex.gradient(point[:-1], by_logs[simplex.free] / weights[simplex.free]),
                1 + scale * (by_limit * part - by_impacts.sum()),
            )
            return point[-1] + (forces**2 / stiffness).sum() / 2, gradient, forces

        point = np.append(position, level / scale)
        for _ in range(_STAGES):
            point = minimize(
                lambda point: lagrangian(point)[:2],
                point,
                jac=True,
                method="L-BFGS-B",
                options={"maxiter": _STEPS, "ftol": 1e-12, "gtol": 1e-7 / agents},
            ).x
            yield simplex.weights(point[:-1])
            forces = lagrangian(point)[2]
            if scale * np.abs((forces - prices) / stiffness).max() < TOLERANCE / 100:
                return
            prices, stiffness = forces, 2 * stiffness
