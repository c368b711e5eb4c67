"""A longer way back for an agent that fails again.

A liar that rests until it is taken back must be caught anew each time, and does harm meanwhile. So
from its second offence on, an agent also serves a term of uplinks that give no cause.

Only an agent that looks deaf or erratic offends. Contradiction alone may come from an honest sensor
that sees every change well before its peers, or after them.
"""

import numpy as np

from fusion_core.arrays import Bools, Floats

_TERM = 400  # uplinks, for each earlier offence
_MOST_OFFENCES = 5
_PARDON = 1 / 5000  # of an offence, for each uplink while the agent is free


class Relapse:
    def __init__(self, fleet: tuple[int, ...]) -> None:
        self._offences, self._left = np.zeros((2, *fleet))
        self._counted: Bools = np.zeros(fleet, bool)  # whether this spell is among the offences

    def holds(self, heard: Bools, aside: Bools, offending: Bools) -> Bools:
        """Who must stay aside, whatever its scores."""
        offending = offending & aside
        offences = self._offences + (offending & ~self._counted) - _PARDON * (heard & ~aside)
        self._offences = offences.clip(0, _MOST_OFFENCES)
        self._counted = offending | (self._counted & aside)
        left: Floats = np.where(offending, _TERM * (self._offences - 1), self._left - heard)
        self._left = left
        return aside & (left > 0)
