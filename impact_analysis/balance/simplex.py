"""The weights that a search may try: they sum to 1, and a group's members share theirs."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fusion_core.arrays import Bools, Floats, Ints

LEAST_WEIGHT = 1e-3  # of an equal share, so that every agent stays in the fleet


@dataclass(frozen=True)
class Simplex:
    """Weights as a function of one unbounded number for each group that is free to move."""

    fixed: Floats
    """(agents,), with 0 for the free."""
    room: float
    """What they leave of 1."""
    free: Bools
    groups: Ints
    """For each free agent, its group, counted from 0."""

    def weights(self, position: Floats) -> Floats:
        weights, least = self.fixed.copy(), LEAST_WEIGHT / len(self.groups)
        weights[self.free] = self.room * (
            least + (1 - LEAST_WEIGHT) * softmax(position[self.groups])
        )
        return weights

    def position(self, logs: Floats) -> Floats:
        """Each group's mean of the log-weights (agents,), or of steps in them."""
        return np.bincount(self.groups, logs[self.free]) / np.bincount(self.groups)

    def gradient(self, position: Floats, by_logs: Floats) -> Floats:
        """By the position, from that by the log-weights (agents,)."""
        by_weights = by_logs[self.free] / self.weights(position)[self.free]
        parts = softmax(position[self.groups])
        each = parts * (by_weights - parts @ by_weights)
        return np.asarray(self.room * (1 - LEAST_WEIGHT) * np.bincount(self.groups, each))
