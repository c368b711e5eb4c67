"""How much of a witness's evidence is new.

A real sensor's errors last for many rounds, so a hundred of its readings are not a hundred
witnesses. Von Neumann's ratio, the mean squared step over twice the variance, is 1 for independent
readings and near 0 for a slow drift. Its square is the discount. Slow drift shows only over many
uplinks, so a new agent starts with little say.
"""

import numpy as np

from fusion_core.arrays import Floats
from fusion_core.guard.testimony import Testimony, centred, squared

_STEP = 0.003
_NOVICE = 100  # the uplinks after which an agent has half its say
_STEADY = 1e-6
_LOUDEST = 1000.0


class Freshness:
    def __init__(self, shape: tuple[int, ...], decisive: float) -> None:
        """Evidence of `decisive` nats or more is seldom wrong, so it may well never vary."""
        self._decisive = decisive
        self._last, self._mean = np.zeros((2, *shape))
        self._count, self._jitter, self._variance = np.zeros((3, *shape[1:]))

    def weigh(self, said: Testimony) -> Floats:
        """From 0 to 1, by the uplinks before this one."""
        excused = _STEADY * (said.rate.min(axis=0) <= -self._decisive)
        ratio = np.minimum((self._jitter + excused) / (self._variance + _STEADY), 1)

        self._count += said.heard
        rate = centred(np.maximum(said.rate, -_LOUDEST))
        moved, off_mean = rate - self._last, rate - self._mean
        step = said.step_of_mean(_STEP, self._count - 1)
        self._jitter += step * (squared(moved) / 2 - self._jitter)
        self._variance += step * (squared(off_mean) - self._variance)
        self._last += said.heard * moved
        self._mean += said.step_of_mean(_STEP, self._count) * off_mean
        freshness: Floats = ratio**2 * self._count / (self._count + _NOVICE)
        return freshness
