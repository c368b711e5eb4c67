"""The search for the weights with the smallest largest impact, within the limits.

Everything is in logarithms. L-BFGS-B minimises an augmented Lagrangian in stages. The *level*, the
logarithm of the largest impact, is a soft maximum that is weighted by the agents' multipliers and
sharper at each stage. The limits are quadratic penalties. A step is linear in the number of agents,
where one of SLSQP is cubic. The problem is not convex, so the search starts from three places. It
gives up on a start that levels off far behind an earlier one.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, minimize
from threadpoolctl import threadpool_limits

from fusion_core.arrays import Floats
from impact_analysis.balance.limits import Limit, Limits
from impact_analysis.balance.problem import Problem
from impact_analysis.balance.response import NOTHING, Response, evidence_of
from impact_analysis.balance.simplex import LEAST_WEIGHT, Simplex

_WORTHWHILE = 1e-3  # a smaller relative gain is no reason to change the weights
_TOLERANCE = 1e-4
_STAGES = 12
_LEAST_STAGES = 4
_FAR_BEHIND = 0.1
_STEPS = 100
_REACH = 1.5  # how far a stage may move a log-weight; at the edge of the simplex all is flat


@dataclass(frozen=True)
class _Stage:
    """The multipliers, and how steeply an excess is charged: for the impacts, then the limits."""

    scale: float
    """Where log C is about −λ, it moves in proportion to its size. This takes that out."""
    log_prices: Floats
    sharpness: float
    forces: dict[Limit, Floats]
    stiffness: float


class Search:
    def __init__(self, problem: Problem, keep_speed: float) -> None:
        self._problem, self._evidence = problem, evidence_of(problem)
        self._now = self._at(problem.fleet.weights)
        self._limits = Limits(self._now, keep_speed, forgets=problem.fleet.forgetting > 0)

    def best(self, simplex: Simplex) -> Floats | None:
        """None unless some weights within the limits beat the present ones."""
        best, to_beat = None, self._now.log_impacts.max() - _WORTHWHILE
        equal = simplex.position(np.zeros(len(simplex.free)))
        least = LEAST_WEIGHT / len(simplex.groups)
        present = simplex.position(np.log(self._problem.fleet.weights.clip(least)))
        with threadpool_limits(1):  # on matrices this small, BLAS's threads cost six times the work
            for start in (self._equalised(simplex), equal, present):
                levels = []
                for weights in self._descend(simplex, start):
                    levels.append(level := self._at(weights).log_impacts.max())
                    if level < to_beat and not self._past(weights, _TOLERANCE):
                        best, to_beat = weights, level - _TOLERANCE
                    if best is not None and _hopeless(levels, to_beat):
                        break
        return best

    def limits_met(self, weights: Floats) -> list[Limit]:
        return self._past(weights, -_WORTHWHILE)

    def _at(self, weights: Floats) -> Response:
        return Response(self._problem, self._evidence, weights)

    def _past(self, weights: Floats, by: float) -> list[Limit]:
        response = self._at(weights)
        breaches = self._limits.breaches(response, response.log_impacts.max())
        return [limit for limit, breach in breaches.items() if (breach > by).any()]

    def _equalised(self, simplex: Simplex) -> Floats:
        """Towards equal impacts, from equal π p. Often that is the optimum, and the fairest one."""
        position = simplex.position(-np.log(self._problem.fleet.participation.clip(1e-6)))
        for _ in range(_STEPS):
            levels = simplex.position(self._at(simplex.weights(position)).log_impacts)
            middle = np.median(levels)
            position += ((middle - levels) / (2 * max(1.0, -middle))).clip(-0.05, 0.05)
        return position

    def _descend(self, simplex: Simplex, position: Floats) -> Iterator[Floats]:
        """The weights at the start, and after each stage."""
        weights = simplex.weights(position)
        yield weights
        response = self._at(weights)
        level, agents = response.log_impacts.max(), len(weights)
        if level == NOTHING:
            return
        stage = _Stage(
            scale=max(1.0, -level - np.log(agents)),
            log_prices=np.full(agents, -np.log(agents)),
            sharpness=4 + 2 * np.log(agents),
            forces={k: np.zeros_like(v) for k, v in self._limits.breaches(response, level).items()},
            stiffness=300.0,
        )

        def objective(at: Floats) -> tuple[float, Floats]:
            return self._lagrangian(simplex, at, stage)[:2]

        for _ in range(_STAGES):
            position = minimize(
                objective,
                position,
                jac=True,
                method="L-BFGS-B",
                bounds=Bounds(position - _REACH, position + _REACH),
                options={"maxiter": _STEPS, "ftol": 1e-11, "gtol": 1e-6 / agents},
            ).x
            before, weights = weights, simplex.weights(position)
            yield weights
            moved = stage.scale * np.abs(weights - before).sum()
            if moved < _TOLERANCE / 10 and not self._past(weights, _TOLERANCE):
                return
            stage = self._lagrangian(simplex, position, stage)[2]

    def _lagrangian(
        self, simplex: Simplex, position: Floats, stage: _Stage
    ) -> tuple[float, Floats, _Stage]:
        """Its value, its gradient, and the stage that follows if this is its minimum."""
        response = self._at(simplex.weights(position))
        terms = stage.log_prices + stage.sharpness / stage.scale * response.log_impacts
        total = np.logaddexp.reduce(terms)
        level, log_prices = total * stage.scale / stage.sharpness, terms - total
        forces = {
            limit: np.maximum(stage.forces[limit] + stage.stiffness * breach, 0)
            for limit, breach in self._limits.breaches(response, level).items()
        }
        penalty = sum((force**2).sum() for force in forces.values()) / (2 * stage.stiffness)
        by_level, slopes = self._limits.slopes(response, level, forces)
        by_logs = response.gradient(np.exp(log_prices) * (1 / stage.scale + by_level), slopes)
        least = np.log(1e-6 / len(terms))  # so that an agent with slack can come back
        following = _Stage(
            stage.scale, log_prices.clip(least), 2 * stage.sharpness, forces, 2 * stage.stiffness
        )
        return level / stage.scale + penalty, simplex.gradient(position, by_logs), following


def _hopeless(levels: list[float], to_beat: float) -> bool:
    """Whether the stages that are left would fall short at the pace of the last two."""
    if len(levels) <= _LEAST_STAGES:
        return False
    pace = np.abs(np.diff(levels[-3:])).max()
    return bool(levels[-1] - pace * (_STAGES + 1 - len(levels)) > to_beat + _FAR_BEHIND)
