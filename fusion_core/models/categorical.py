"""Observations that fall into one of a few categories."""

from functools import cached_property

import numpy as np

from fusion_core.arrays import Floats
from fusion_core.errors import InputError
from fusion_core.models.base import Generative, as_distribution, check_length


class Categorical(Generative, frozen=True, tag="categorical"):
    """`probabilities` has a row for each hypothesis. An observation is a category's index."""

    probabilities: tuple[tuple[float, ...], ...]
    categories: tuple[str | int, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        """How a recording spells the categories: as `categories` says, or 0, 1, 2 and so on."""
        return tuple(map(str, self.categories or range(len(self.probabilities[0]))))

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
        with np.errstate(divide="ignore"):
            table: Floats = np.pad(np.log(self._table), [(0, 0), (0, 1)])
        categories = np.nan_to_num(observations[:, 0], nan=-1).astype(int)  # −1 picks the zeros
        return table.take(categories, axis=1).T

    def sample(self, random: "np.random.Generator", state: int, count: int) -> Floats:
        bounds = self._table[state].cumsum()[:-1]
        return np.asarray(bounds.searchsorted(random.random((count, 1)), side="right"), float)

    def divergence(self, state: int) -> Floats:
        ratios, chances = self._log_ratios(state)
        return ratios @ chances

    def divergence_bound(self) -> float:
        return float(-np.log(self._table[:, self._table.any(axis=0)].min()))

    def variance(self, state: int) -> Floats:
        ratios, chances = self._log_ratios(state)
        return (ratios - self.divergence(state)[:, None]) ** 2 @ chances

    def _log_ratios(self, state: int) -> tuple[Floats, Floats]:
        """log L(state)/L(θ), (hypotheses, possible categories), and the categories' chances."""
        table = self._table[:, self._table[state] > 0]
        return np.log(table[state]) - np.log(table), table[state]
