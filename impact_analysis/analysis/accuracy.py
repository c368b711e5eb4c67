"""Scoring decisions against the truth. A tie is no decision, and so never right."""

import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.rules import UNKNOWN


class Scoreboard:
    """For several deciders side by side. Rounds without a truth are left out."""

    def __init__(self, deciders: int, hypotheses: int) -> None:
        self._right = np.zeros((hypotheses, deciders))
        self._rounds = np.zeros((hypotheses, 1))

    def add(self, decisions: Ints, truth: Ints) -> None:
        """Shapes: decisions (rounds, deciders), truth (rounds,)."""
        for state in states_in(truth):
            made = decisions[truth == state]
            self._right[state] += (made == state).sum(axis=0)
            self._rounds[state] += len(made)

    def accuracy(self) -> Floats:
        return np.asarray(self._right.sum(axis=0) / (self._rounds.sum() or np.nan))

    def balanced_accuracy(self) -> Floats:
        """The mean of the accuracies in each state that occurred."""
        recalls = self._right / np.maximum(self._rounds, 1)
        return np.asarray(recalls.sum(axis=0) / (np.count_nonzero(self._rounds) or np.nan))


def states_in(truth: Ints) -> list[int]:
    return [state for state in np.unique(truth).tolist() if state != UNKNOWN]
