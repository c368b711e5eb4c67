"""For each hypothesis, the weighted median of its probability among the agents that were heard.

Where the weight splits exactly in half, it is the geometric mean of the two in the middle. The
absent have no part: with the prior in their place, a fleet that is half silent would never move.
A round in which nobody is heard leaves the server's prior.
"""

import numpy as np

from fusion_core.arrays import Bools, Floats, Ints
from fusion_core.rules import fade, normalise

_ROUNDING = 1e-9


def pool(
    previous: Floats, beliefs: Floats, heard: Bools, weights: Floats, forgetting: float
) -> Floats:
    values = np.ascontiguousarray(normalise(beliefs).swapaxes(-1, -2))
    order, shares = values.argsort(axis=-1, kind="stable"), (heard * weights)[..., None, :]
    below = shares.take(_starts(shares)[..., None] + order).cumsum(axis=-1)
    half, starts = below[..., -1:] / 2, _starts(values)
    lower, upper = (
        values.take(starts + order.take(starts + (below > half * (1 + side)).argmax(axis=-1)))
        for side in (-_ROUNDING, _ROUNDING)
    )
    return np.where(half[..., 0] > 0, (lower + upper) / 2, fade(previous, forgetting))


def _starts(array: Floats) -> Ints:
    """Each row's flat index. For one round, `take_along_axis` costs more than all the rest."""
    return np.arange(0, array.size, array.shape[-1]).reshape(array.shape[:-1])
