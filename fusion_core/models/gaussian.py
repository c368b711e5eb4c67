"""Normal observations: a scalar, or a vector of independent components."""

from functools import cached_property, reduce

import numpy as np

from fusion_core.arrays import Floats
from fusion_core.errors import InputError
from fusion_core.models.base import Generative, check_length

Entry = float | tuple[float, ...]


class Gaussian(Generative, frozen=True, tag="gaussian"):
    """`mean` has an entry for each hypothesis; so has `std`, unless one number serves all."""

    mean: tuple[Entry, ...]
    std: float | tuple[Entry, ...] = 1.0

    @cached_property
    def _means(self) -> Floats:
        return np.array([_vector(entry) for entry in self.mean], float)

    @cached_property
    def _stds(self) -> Floats:
        entries = self.std if isinstance(self.std, tuple) else (self.std,) * len(self.mean)
        return np.array([_vector(entry, self._means.shape[1]) for entry in entries], float)

    def check(self, hypotheses: int) -> None:
        check_length("mean", self.mean, hypotheses)
        width = len(_vector(self.mean[0]))
        if width == 0 or any(len(_vector(entry)) != width for entry in self.mean):
            raise InputError("mean must give every hypothesis a vector of the same length")
        if isinstance(self.std, tuple):
            check_length("std", self.std, hypotheses)
            if any(isinstance(entry, tuple) and len(entry) != width for entry in self.std):
                raise InputError(f"each vector in std must have the length of the mean's, {width}")
        if (self._stds <= 0).any():
            raise InputError("std must be above 0, or the divergence is infinite")

    def columns(self, hypotheses: int) -> int:
        return int(self._means.shape[1])

    def log_likelihood(self, observations: Floats) -> Floats:
        terms = map(self._log_density, observations.T, self._means.T, self._stds.T)
        total: Floats = reduce(np.add, terms)
        return total.T

    @staticmethod
    def _log_density(values: Floats, mean: Floats, std: Floats) -> Floats:
        """Of one component, (hypotheses, rounds)."""
        density = values - mean[:, None]
        density *= (np.sqrt(0.5) / std)[:, None]
        np.square(density, out=density)
        np.subtract(-np.log(std)[:, None], density, out=density)
        if (empty := np.isnan(values)).any():
            density[:, empty] = 0
        return density

    def sample(self, random: "np.random.Generator", state: int, count: int) -> Floats:
        observations = random.standard_normal((count, self._means.shape[1]))
        observations *= self._stds[state]
        observations += self._means[state]
        return observations

    def divergence(self, state: int) -> Floats:
        shift, scale = self.relative_to(state)
        divergence: Floats = (0.5 * (shift**2 + scale**2 - 1) - np.log(scale)).sum(axis=1)
        return divergence

    def divergence_bound(self) -> float:
        narrowest = self._stds.min(axis=0)
        shift, scale = np.ptp(self._means, axis=0) / narrowest, self._stds.max(axis=0) / narrowest
        return float((0.5 * (shift**2 + scale**2 - 1) + np.log(scale)).sum())

    def variance(self, state: int) -> Floats:
        shift, scale = self.relative_to(state)
        variance: Floats = (0.5 * (scale**2 - 1) ** 2 + (shift * scale) ** 2).sum(axis=1)
        return variance

    def relative_to(self, state: int) -> tuple[Floats, Floats]:
        """The mean and std under `state`, in the standard units of each hypothesis."""
        return (self._means[state] - self._means) / self._stds, self._stds[state] / self._stds


def _vector(entry: Entry, width: int = 1) -> tuple[float, ...]:
    return entry if isinstance(entry, tuple) else (entry,) * width
