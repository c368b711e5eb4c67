"""For each hypothesis, the weighted median of its probability among the agents that were heard.

Where the weight splits exactly in half, it is the geometric mean of the two in the middle. The
absent have no part: with the prior in their place, a fleet that is half silent would never move.
A round in which nobody is heard leaves the server's prior.
"""

import numpy as np

from fusion_core.arrays import Bools, Floats
from fusion_core.rules import fade, normalise

_ROUNDING = 1e-9


def pool(
    previous: Floats, beliefs: Floats, heard: Bools, weights: Floats, forgetting: float
) -> Floats:
    values = normalise(beliefs).swapaxes(-1, -2)
    order = values.argsort(axis=-1, kind="stable")
    below = np.take_along_axis((heard * weights)[..., None, :], order, axis=-1).cumsum(axis=-1)
    half = below[..., -1:] / 2
    lower, upper = ((below > half * (1 + side)).argmax(axis=-1) for side in (-_ROUNDING, _ROUNDING))
    middle = np.take_along_axis(order, np.stack([lower, upper], axis=-1), axis=-1)
    median = np.take_along_axis(values, middle, axis=-1).sum(axis=-1) / 2
    return np.where(half[..., 0] > 0, median, fade(previous, forgetting))
