"""Scoring decisions against the truth. A tie is no decision, and so never right."""

import numpy as np

from fusion_core.arrays import Floats, Ints
from impact_analysis.analysis.states import by_state


class Scoreboard:
    """For several deciders side by side. Rounds without a truth are left out."""

    def __init__(self, deciders: int, hypotheses: int) -> None:
        self._right = np.zeros((hypotheses, deciders))
        self._rounds = np.zeros((hypotheses, 1))

    def add(self, decisions: Ints, truth: Ints) -> None:
        """Shapes: decisions (rounds, deciders), truth (rounds,)."""
        for rounds in by_state(truth):
            right = rounds.of(decisions) == rounds.state
            self._right[rounds.state] += right.sum(axis=0)
            self._rounds[rounds.state] += len(right)

    def accuracy(self) -> Floats:
        return np.asarray(self._right.sum(axis=0) / (self._rounds.sum() or np.nan))

    def balanced_accuracy(self) -> Floats:
        """The mean of the accuracies in each state that occurred."""
        recalls = self._right / np.maximum(self._rounds, 1)
        return np.asarray(recalls.sum(axis=0) / (np.count_nonzero(self._rounds) or np.nan))
