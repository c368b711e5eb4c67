"""Whether an agent's evidence is too loud for how often it is wrong.

A likelihood ratio x of the truth has E[exp(−x)] = 1, so it favours a given wrong hypothesis by 4
nats in at most 2% of observations, and under a normal model in 0.2%. Noise and amplified evidence
do so far more often, now for one hypothesis and now for another. The score counts the uplinks that
refute what the agent's own evidence had shown. A change of state costs one or two.
"""

import numpy as np

from fusion_core.arrays import Floats
from fusion_core.guard.testimony import HIGHEST, Testimony
from fusion_core.rules import adapt

_SURPRISE = 4.0
_SUREST = 30.0


class Erratic:
    def __init__(self, shape: tuple[int, ...], forgetting: float) -> None:
        self._forgetting = forgetting
        self._alone: Floats = np.zeros(shape)  # the belief from the agent's own evidence
        self._score: Floats = np.zeros(shape[1:])

    def weigh(self, said: Testimony) -> Floats:
        alone = adapt(self._alone, said.evidence, self._forgetting)
        fit = alone.max(axis=0)
        self._alone = np.maximum(alone - fit, -_SUREST)
        score: Floats = np.minimum(said.forgiven(self._score) + (fit < -_SURPRISE), HIGHEST)
        self._score = score
        return score
