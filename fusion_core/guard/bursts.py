"""Whether an agent keeps breaking out in short, loud dissent.

One burst of lies looks like a change of state that the agent saw first, and the other scores
forgive it before the next. This one has a long memory. It counts only what the erratic test wins
while the agent is at odds with its peers, and it falls when the vote moves, as after a real change.
"""

import numpy as np

from fusion_core.arrays import Bools, Floats

_GAIN = 2.0
_ALLOWANCE = 0.006  # an uplink
_REFUND = 6.0
_HIGHEST = 24.0


class Bursts:
    def __init__(self, fleet: tuple[int, ...]) -> None:
        self._score: Floats = np.zeros(fleet)

    def weigh(self, heard: Bools, won: Floats, at_odds: Bools, vote_moved: Bools) -> Floats:
        change = _GAIN * won * at_odds - _ALLOWANCE * heard - _REFUND * vote_moved
        score: Floats = (self._score + change).clip(0, _HIGHEST)
        self._score = score
        return score

    def drop(self, lasting: Bools) -> None:
        """A lasting fault is the other tests' business, and is forgiven at their pace."""
        self._score = self._score * ~lasting
