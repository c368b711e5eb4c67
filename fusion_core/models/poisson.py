"""Observations that are counts."""

from functools import cached_property

import numpy as np

from fusion_core.arrays import Bools, Floats
from fusion_core.errors import InputError
from fusion_core.models.base import Generative, check_length

_MAX_COUNT = 1e15  # a float holds every whole number up to here


class Poisson(Generative, frozen=True, tag="poisson"):
    """`rate` is the mean count under each hypothesis."""

    rate: tuple[float, ...]

    @cached_property
    def _rates(self) -> Floats:
        return np.array(self.rate, float)

    def check(self, hypotheses: int) -> None:
        check_length("rate", self.rate, hypotheses)
        if min(self.rate) <= 0:
            raise InputError("each rate must be above 0, or the divergence is infinite")
        if max(self.rate) > _MAX_COUNT:
            raise InputError(f"a rate is above the limit of {_MAX_COUNT:g}")

    def rejects(self, observations: Floats) -> tuple[Bools, str]:
        wrong = (observations < 0) | (observations > _MAX_COUNT) | (observations % 1 > 0)
        return wrong, "a count (0, 1, 2 and so on)"

    def log_likelihood(self, observations: Floats) -> Floats:
        counts, rates = observations[:, 0], self._rates[:, None]
        return np.where(np.isnan(counts), 0.0, counts * np.log(rates) - rates).T

    def sample(self, random: "np.random.Generator", state: int, count: int) -> Floats:
        return random.poisson(self.rate[state], (count, 1)).astype(float)

    def divergence(self, state: int) -> Floats:
        rate = self.rate[state]
        divergence: Floats = rate * np.log(rate / self._rates) - rate + self._rates
        return divergence

    def divergence_bound(self) -> float:
        """The lowest and the highest rate are the furthest apart."""
        ends = int(self._rates.argmin()), int(self._rates.argmax())
        return float(np.max([self.divergence(state) for state in ends]))

    def variance(self, state: int) -> Floats:
        rate = self.rate[state]
        return np.asarray(rate * np.log(rate / self._rates) ** 2)
