"""The weights that a search may try: they sum to 1, and a group's members share theirs."""

from dataclasses import dataclass

import numpy as np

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
        weights = self.fixed.copy()
        weights[self.free] = self._free_weights(self._parts(position))
        return weights

    def position(self, logs: Floats) -> Floats:
        """Each group's mean of the log-weights (agents,), or of steps in them."""
        return np.bincount(self.groups, logs[self.free]) / np.bincount(self.groups)

    def gradient(self, position: Floats, by_logs: Floats) -> Floats:
        """By the position, from that by the log-weights (agents,)."""
        parts = self._parts(position)
        by_weights = by_logs[self.free] / self._free_weights(parts)
        each = parts * (by_weights - parts @ by_weights)
        return np.asarray(self.room * (1 - LEAST_WEIGHT) * np.bincount(self.groups, each))

    def _parts(self, position: Floats) -> Floats:
        """A softmax. At these sizes, SciPy's spends most of its time on checking its input."""
        parts: Floats = np.exp(position - position.max())[self.groups]
        parts /= parts.sum()
        return parts

    def _free_weights(self, parts: Floats) -> Floats:
        return self.room * (LEAST_WEIGHT / len(self.groups) + (1 - LEAST_WEIGHT) * parts)
