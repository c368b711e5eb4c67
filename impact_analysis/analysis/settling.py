"""Which rounds are far enough from the last change to count as steady state."""

import numpy as np

from fusion_core.arrays import Floats, Ints

LEAST_ROUNDS = 100
"""No interval and no test rests on fewer rounds than this."""


def settling_rounds(time_constant: Floats | float, jump: Floats | float = 0.0) -> Floats:
    """Ten time constants, or as many more as bring a jump of the log-ratio down to 0.001."""
    return np.asarray(time_constant * np.maximum(10, np.log1p(1000 * jump)))


def rounds_to_judge(time_constant: Floats | float) -> Floats:
    """The settled rounds that an interval needs: three time constants in each of ten batches."""
    return np.asarray(np.maximum(30 * time_constant, LEAST_ROUNDS))


class PhaseClock:
    """Counts the rounds since the state last changed, across blocks."""

    def __init__(self) -> None:
        self._state: int | None = None
        self._age = 0

    def restart(self) -> None:
        self._state = None

    def ages(self, states: Ints) -> Ints:
        """For each round, its place in its phase, from 1."""
        row = np.arange(len(states))
        changed = np.concatenate([[states[0] != self._state], states[1:] != states[:-1]])
        ages: Ints = row + 1 - np.maximum.accumulate(np.where(changed, row, -self._age))
        self._state, self._age = int(states[-1]), int(ages[-1])
        return ages
