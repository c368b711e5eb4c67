"""One round's uplinks, as the tests read them.

Inside the guard, arrays are (hypotheses, agents, ...) or (agents, ...): the reverse of the order
elsewhere. NumPy's inner loops are then long, in a large fleet and in a block of trials alike.
"""

from dataclasses import dataclass

import numpy as np

from fusion_core.arrays import Bools, Floats

LEAK = 0.01
"""The share of a score that each uplink forgives."""

HIGHEST = 60.0
"""No score passes this, so that an agent can come back from any fault in a bounded time."""


@dataclass(frozen=True)
class Testimony:
    heard: Bools
    span: Floats
    """How many observations' worth an uplink holds: above 1 after a symmetric agent's silence."""
    belief: Floats
    evidence: Floats
    """The belief less its prior, with its largest entry at 0. All 0 for an agent not heard."""
    rate: Floats
    """The evidence divided by the span."""

    def step_of_mean(self, least: Floats | float, count: Floats) -> Floats:
        """The newest uplink's share in a running mean of `count`, which is plain at first."""
        share: Floats = np.maximum(least, 1 / np.maximum(count, 1))
        return share * (self.heard & (count > 0))

    def forgiven(self, score: Floats) -> Floats:
        return score * (1 - LEAK * self.heard)


def centred(beliefs: Floats) -> Floats:
    """Free of the constant in a log-belief, without singling out a hypothesis."""
    offset: Floats = beliefs.sum(axis=0) / len(beliefs)
    return beliefs - offset


def squared(residuals: Floats) -> Floats:
    size: Floats = np.einsum("h...,h...->...", residuals, residuals)
    return size
