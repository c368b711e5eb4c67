"""Observations that fall into one of a few categories."""

from functools import cached_property

import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.errors import InputError
from fusion_core.models.base import Generative, as_distribution, check_length


class Categorical(Generative, frozen=True, tag="categorical"):
    """`probabilities` has a row for each hypothesis. An observation is a category's index."""

    probabilities: tuple[tuple[float, ...], ...]
    categories: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        """How a recording spells the categories: as `categories` says, or 0, 1, 2 and so on."""
        return self.categories or tuple(map(str, range(len(self.probabilities[0]))))

    @cached_property
    def _table(self) -> Floats:
        rows = enumerate(self.probabilities, start=1)
        return np.array([as_distribution(f"row {n} of probabilities", row) for n, row in rows])

    def check(self, hypotheses: int) -> None:
        check_length("probabilities", self.probabilities, hypotheses)
        if any(len(row) != len(self.names) for row in self.probabilities):
            raise InputError(
                f"each row of probabilities needs {len(self.names)} entries, one a category"
            )
        possible = self._table > 0
        if self.cap is None and (possible.any(axis=0) != possible.all(axis=0)).any():
            raise InputError(
                "a category is possible under one hypothesis and has probability 0 under another, "
                "so the divergence is infinite; use a small probability, or set cap = 30"
            )

    def log_likelihood(self, observations: Floats) -> Floats:
        seen = np.log(self._table.T[np.nan_to_num(observations[:, 0]).astype(int)])
        return np.where(np.isnan(observations), 0.0, seen)

    def sample(self, random: np.random.Generator, states: Ints) -> Floats:
        bounds = self._table.cumsum(axis=1)[states, :-1]
        passed = random.random((len(states), 1)) >= bounds
        return np.asarray(passed.sum(axis=1, keepdims=True), float)

    def divergence(self, state: int) -> Floats:
        ratios, chances = self._log_ratios(state)
        return ratios @ chances

    def variance(self, state: int) -> Floats:
        ratios, chances = self._log_ratios(state)
        return (ratios - self.divergence(state)[:, None]) ** 2 @ chances

    def _log_ratios(self, state: int) -> tuple[Floats, Floats]:
        """log L(state)/L(θ), (hypotheses, possible categories), and the categories' chances."""
        table = self._table[:, self._table[state] > 0]
        return np.log(table[state]) - np.log(table), table[state]
