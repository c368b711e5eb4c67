"""Whether an agent's belief follows its prior.

An honest belief is its prior plus evidence that does not depend on the prior. A pinned belief, with
noise or without, stays where it is, so its apparent evidence moves against the prior. Each uplink
is therefore predicted twice, from a running mean of the evidence and from one of the belief, and
the score sums how much better the second does. It is a CUSUM of a bounded likelihood ratio.

While the prior stands still the two predictions are the same, so a quiet sensor gains nothing. A
jump that neither foresaw starts the means afresh: it may be a new pin, or a new state.
"""

import numpy as np

from fusion_core.arrays import Floats
from fusion_core.guard.testimony import HIGHEST, Testimony, centred, squared

_STEPS = (1, 1 / 32)  # the last uplink alone shows a clean pin at once; a mean sees through noise
_JUMP, _SETTLED = 25, 8  # a miss of five standard deviations, after so many uplinks
_ROUNDING = 1e-12


class Deafness:
    def __init__(self, shape: tuple[int, ...]) -> None:
        hypotheses, *fleet = shape
        self._steps = np.reshape(_STEPS, (-1, *[1] * len(fleet)))
        self._belief, self._rate = np.zeros((2, hypotheses, len(_STEPS), *fleet))
        self._age, self._noise, self._scores = np.zeros((3, len(_STEPS), *fleet))

    def weigh(self, said: Testimony) -> Floats:
        off_belief = centred(said.belief)[:, None] - self._belief
        off_rate = centred(said.rate)[:, None] - self._rate
        if_deaf, if_honest = squared(off_belief), squared(off_rate) * said.span**2
        miss = np.minimum(if_deaf, if_honest)

        jumped = said.heard & (self._age >= _SETTLED) & (miss > _JUMP * self._noise + _ROUNDING)
        self._age = self._age * ~jumped + said.heard
        step = said.step_of_mean(self._steps, self._age)
        self._belief += step * off_belief
        self._rate += step * off_rate
        step = said.step_of_mean(self._steps, self._age - 1)
        self._noise += step * (miss - self._noise)

        gain = 2 * (if_honest - if_deaf) / (if_honest + if_deaf + 4 * self._noise + _ROUNDING)
        # An agent's own noise returns in its prior, which favours deafness by up to half a step.
        gain -= self._steps / 2
        self._scores = (said.forgiven(self._scores) + gain * (step > 0)).clip(0, HIGHEST)
        score: Floats = self._scores.max(axis=0)
        return score
