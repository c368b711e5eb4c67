"""The rounds of a block, state by state."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion_core.arrays import Ints
from fusion_core.rules import UNKNOWN


class Rounds:
    """Those in one state."""

    def __init__(self, states: Ints, state: int) -> None:
        self.state = state
        self._rows = (states == state).nonzero()[0]

    def of(self, array: NDArray[Any]) -> NDArray[Any]:
        """Their part of an array (rounds, ...), still in columns, and if possible not copied."""
        first, last = self._rows[0], self._rows[-1]
        if last - first < len(self._rows):
            return array[first : last + 1]
        return np.asarray(array.T.take(self._rows, axis=-1).T)


def by_state(states: Ints) -> Iterator[Rounds]:
    """Rounds whose state is not known are left out."""
    counts = np.bincount(states - UNKNOWN)
    return (Rounds(states, state) for state in counts[1:].nonzero()[0].tolist())
