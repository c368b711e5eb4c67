"""Whether an agent's evidence is too loud for how often it is wrong.

Divide the chance of an observation under the uniform belief by its chance under the belief that the
agent's own evidence has built up. For a calibrated model of any kind that ratio has a mean of about
1, since a log-likelihood ratio x of the truth has E[exp(−x)] = 1. Noise and amplified evidence keep
refuting themselves, and their mean is far larger. The score adds up the winnings of a small bet on
the ratio. An honest agent's stays below 2, and a change of state adds 1 or 2.

Real classifiers are not calibrated: one that claims 99.9% may be right nine times in ten, and still
be the best sensor of its fleet. It differs from noise in that one uplink mostly agrees with the
next. So the winnings count only as far as that agreement is low.
"""

import numpy as np

from fusion_core.arrays import Floats
from fusion_core.guard.testimony import HIGHEST, Testimony
from fusion_core.rules import fade

_STAKE = 0.05
_MOST_WON = 1.0  # nats an uplink
_SUREST = 30.0
_STEP = 1 / 64
_FICKLE, _STEADY = 0.55, 0.7  # the chance that two uplinks in a row name the same hypothesis


class Erratic:
    def __init__(self, shape: tuple[int, ...], forgetting: float) -> None:
        self._forgetting = forgetting
        self._alone: Floats = np.zeros(shape)  # the belief from the agent's own evidence
        self._last: Floats = np.zeros(shape)  # the last uplink's evidence, as probabilities
        self.won: Floats = np.zeros(shape[1:])
        """On the last round's uplinks."""
        self._score, self._count, self._agreement = np.zeros((3, *shape[1:]))

    def weigh(self, said: Testimony) -> Floats:
        prior = fade(self._alone, self._forgetting)
        expected, likelihood = np.exp(prior), np.exp(np.maximum(said.evidence, -_SUREST))
        ratio = likelihood.sum(axis=0) * expected.sum(axis=0) / (expected * likelihood).sum(axis=0)
        won = np.log(1 - _STAKE + _STAKE / len(prior) * ratio).clip(0, _MOST_WON)
        # A refuted belief is dropped, so that a change of state pays once, and a blip twice.
        alone = prior * (won < _MOST_WON) + said.evidence
        self._alone = np.maximum(alone - alone.max(axis=0), -_SUREST)
        self.won = won * self._fickleness(said, likelihood / likelihood.sum(axis=0))
        score: Floats = np.minimum(said.forgiven(self._score) + self.won, HIGHEST)
        self._score = score
        return score

    def _fickleness(self, said: Testimony, shares: Floats) -> Floats:
        """From 0 to 1."""
        agrees = (shares * self._last).sum(axis=0)
        self._agreement += said.step_of_mean(_STEP, self._count) * (agrees - self._agreement)
        self._count += said.heard
        np.copyto(self._last, shares, where=said.heard)
        fickleness: Floats = (_STEADY - self._agreement) / (_STEADY - _FICKLE)
        return fickleness.clip(0, 1)
