"""Whether an agent's evidence is too loud for how often it is wrong.

Divide the chance of an observation under the uniform belief by its chance under the belief that the
agent's own evidence has built up. For a calibrated model of any kind that ratio has a mean of about
1, since a log-likelihood ratio x of the truth has E[exp(−x)] = 1. Noise and amplified evidence keep
refuting themselves, and their mean is far larger. The score adds up the winnings of a small bet on
the ratio. An honest agent's stays below 2, and a change of state adds 1 or 2.
"""

import numpy as np

from fusion_core.arrays import Floats
from fusion_core.guard.testimony import HIGHEST, Testimony
from fusion_core.rules import fade

_STAKE = 0.05
_MOST_WON = 1.0  # nats an uplink
_SUREST = 30.0


class Erratic:
    def __init__(self, shape: tuple[int, ...], forgetting: float) -> None:
        self._forgetting = forgetting
        self._alone: Floats = np.zeros(shape)  # the belief from the agent's own evidence
        self._score: Floats = np.zeros(shape[1:])

    def weigh(self, said: Testimony) -> Floats:
        prior = fade(self._alone, self._forgetting)
        expected, likelihood = np.exp(prior), np.exp(np.maximum(said.evidence, -_SUREST))
        ratio = likelihood.sum(axis=0) * expected.sum(axis=0) / (expected * likelihood).sum(axis=0)
        won = np.log(1 - _STAKE + _STAKE / len(prior) * ratio).clip(0, _MOST_WON)
        # A refuted belief is dropped, so that a change of state pays once, and a blip twice.
        alone = prior * (won < _MOST_WON) + said.evidence
        self._alone = np.maximum(alone - alone.max(axis=0), -_SUREST)
        score: Floats = np.minimum(said.forgiven(self._score) + won, HIGHEST)
        self._score = score
        return score
