"""Batch means of a stream whose length is not known in advance.

Neighbouring rounds are correlated, so an interval comes from ten long batches and not from the
rounds. The stream is summed into at most a hundred bins, which double in width as it grows. At the
end each column's bins are grouped into ten batches of about equal weight.
"""

import numpy as np

from fusion_core.arrays import Bools, Floats, Ints
from impact_analysis.analysis.states import by_state

BATCHES = 10
_BINS = 100


class Batches:
    """Weighted means of vectors, for several columns side by side.

    With a `state`, the vectors are log-beliefs, and the means are that state's log-ratios.
    """

    def __init__(self, columns: int, size: int, state: int | None = None) -> None:
        self.rounds = 0
        self._state = state
        self._width = 4
        self._sums = np.zeros((_BINS, columns, size))
        self._weights = np.zeros((_BINS, columns))

    def add(self, weighted: Floats, weights: Floats | Bools) -> None:
        """Shapes: values times weights (rounds, columns, size), and weights (rounds, columns)."""
        while self.rounds + len(weights) > _BINS * self._width:
            for bins in (self._sums, self._weights):
                bins[: _BINS // 2] = bins[0::2] + bins[1::2]
                bins[_BINS // 2 :] = 0
            self._width *= 2
        first, filled = divmod(self.rounds, self._width)
        starts = np.maximum(np.arange(-filled, len(weights), self._width), 0)
        touched = slice(first, first + len(starts))
        self._sums[touched] += np.add.reduceat(weighted, starts)
        self._weights[touched] += np.add.reduceat(weights, starts, dtype=float)
        self.rounds += len(weights)

    @property
    def weight(self) -> Floats:
        """The total weight of each column."""
        total: Floats = self._weights.sum(axis=0)
        return total

    def replicates(self) -> Floats:
        """The mean, and then the mean without each batch in turn: (1 + BATCHES, columns, size).

        The mean is NaN for a column without weight, and the rest for one with an empty batch.
        """
        used = slice(-(-self.rounds // self._width))
        bin_sums, bin_weights = self._sums[used], self._weights[used]
        if self._state is not None:
            bin_sums = bin_sums[..., self._state, None] - bin_sums
        middle = bin_weights.cumsum(axis=0) - bin_weights / 2
        batch = np.minimum(BATCHES * middle // np.maximum(self.weight, 1e-300), BATCHES - 1)
        where = batch.astype(int) + 1, np.arange(batch.shape[1])
        sums = np.zeros((1 + BATCHES, *bin_sums.shape[1:]))
        weights = np.zeros(sums.shape[:2])
        np.add.at(sums, where, bin_sums)
        np.add.at(weights, where, bin_weights)
        complete = (weights[1:] > 0).all(axis=0)
        rest = weights.sum(axis=0) - weights
        rest[1:, ~complete] = 0
        rest[rest <= 0] = np.nan
        return np.asarray((sums.sum(axis=0) - sums) / rest[..., None])


class LogRatiosByState(dict[int, Batches]):
    """For each state, the batches of its log-ratios against every hypothesis."""

    def __init__(self, columns: int, hypotheses: int) -> None:
        self._shape = columns, hypotheses

    def __missing__(self, state: int) -> Batches:
        return self.setdefault(state, Batches(*self._shape, state))

    def add(self, states: Ints, weighted: Floats, weights: Floats | Bools) -> None:
        """As `Batches.add`, from log-beliefs. Rounds whose state is not known are left out."""
        for rounds in by_state(states):
            self[rounds.state].add(rounds.of(weighted), rounds.of(weights))
