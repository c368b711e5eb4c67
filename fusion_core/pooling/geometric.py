"""The paper's rule, μ ∝ ∏ ψ_k^π_k, with the server's prior μ^β in place of the absent (eq. 4).

It is linear in logs, so the theory is exact, and one agent can outweigh all the others.
"""

import numpy as np

from fusion_core.arrays import Bools, Floats
from fusion_core.rules import fade


def pool(
    previous: Floats, beliefs: Floats, heard: Bools, weights: Floats, forgetting: float
) -> Floats:
    shares = heard * weights
    absent = 1 - shares.sum(axis=-1, keepdims=True)
    pooled: Floats = np.einsum("...k,...kh->...h", shares, beliefs)
    pooled += absent * fade(previous, forgetting)
    return pooled
