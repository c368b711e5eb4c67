"""What balancing may cost.

A fleet that learns nothing has nothing to lose to a pin, so the plain minimax can be useless: with
forgetting, it may hand all the weight to the agent that knows least. Three limits bar that.

    speed    against each hypothesis that the fleet rules out, at least a share of today's slowest
    doubt    with forgetting: the doubt with nobody pinned rises by no more than the impact falls
    lie      with forgetting: the weakest lie that overturns the decision gets no weaker
"""

from typing import Literal

import numpy as np

from fusion_core.arrays import Floats
from impact_analysis.balance.response import NEGLIGIBLE, Response, Slopes

Limit = Literal["speed", "doubt", "lie"]


class Limits:
    """`level` is the logarithm of the largest impact."""

    def __init__(self, now: Response, keep_speed: float, *, forgets: bool) -> None:
        self._keep_speed, self._forgets = keep_speed, forgets
        self._ruled_out = now.speeds > NEGLIGIBLE
        self._slowest = now.speeds.min(where=self._ruled_out, initial=np.inf)
        self._most_doubt = np.logaddexp(now.log_doubt, now.log_impacts.max())
        right = self._ruled_out.all(axis=1, keepdims=True)
        overturning = np.expand_dims(right, -1) & np.isfinite(now.lies)
        self._weakest = now.lies.min(where=overturning, initial=np.inf)
        self._watched = overturning & (forgets and self._weakest > NEGLIGIBLE)

    def breaches(self, response: Response, level: float) -> dict[Limit, Floats]:
        """Relative, and positive past a limit."""
        doubt = np.logaddexp(response.log_doubt, level) - self._most_doubt
        return {
            "speed": self._keep_speed - response.speeds[self._ruled_out] / self._slowest,
            "doubt": np.full(int(self._forgets), doubt / max(1.0, -self._most_doubt)),
            "lie": 1 - response.lies[self._watched] / self._weakest,
        }

    def slopes(
        self, response: Response, level: float, forces: dict[Limit, Floats]
    ) -> tuple[float, Slopes]:
        """Of the sum of the breaches, each times its force: by the level, and by the rest."""
        speeds, lies = np.zeros(self._ruled_out.shape), np.zeros(self._watched.shape)
        speeds[self._ruled_out] = -forces["speed"] / self._slowest
        lies[self._watched] = -forces["lie"] / self._weakest
        force = forces["doubt"].sum() / max(1.0, -self._most_doubt)
        part = np.exp(level - np.logaddexp(response.log_doubt, level))
        return force * part, Slopes(force * (1 - part), speeds, lies)
