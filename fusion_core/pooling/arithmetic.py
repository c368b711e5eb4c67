"""The weighted mean of beliefs, μ = Σ π_k ψ_k, with the server's prior in place of the absent.

An agent moves at most its weight of the probability in a round, however sure it is. The sum is
taken in logs, so a belief far below the smallest float keeps its size.
"""

import numpy as np

from fusion_core.arrays import Bools, Floats
from fusion_core.rules import fade, normalise


def pool(
    previous: Floats, beliefs: Floats, heard: Bools, weights: Floats, forgetting: float
) -> Floats:
    filled = np.where(heard[..., None], beliefs, fade(previous, forgetting)[..., None, :])
    with np.errstate(divide="ignore"):
        terms = normalise(filled) + np.log(weights)[:, None]
    pooled: Floats = np.logaddexp.reduce(terms, axis=-2)
    return pooled
