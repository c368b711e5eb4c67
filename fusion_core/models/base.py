"""What every model offers. Observations are arrays (rounds, columns), with NaN where empty."""

from collections.abc import Sequence, Sized

import msgspec
import numpy as np

from fusion_core.arrays import Bools, Floats
from fusion_core.errors import InputError

DEFAULT_CAP = 30.0
"""The most that one observation counts, in nats, under a fitted model or a classifier's scores."""

MAX_EVIDENCE = 1e12
"""The most that one observation counts under any model. It keeps every sum finite."""


class Likelihood(msgspec.Struct, frozen=True, kw_only=True, dict=True, tag_field="kind"):
    """A way to weigh observations."""

    cap: float | None = None

    def check(self, hypotheses: int) -> None:
        """Raise InputError unless the parameters make a model of so many hypotheses."""
        raise NotImplementedError

    def columns(self, hypotheses: int) -> int:
        """How many values make one observation."""
        return 1

    def rejects(self, observations: Floats) -> tuple[Bools, str]:
        """Which values could not come from such a sensor, and what each should have been."""
        return np.zeros(observations.shape, bool), "a number"

    def log_likelihood(self, observations: Floats) -> Floats:
        """log L, (rounds, hypotheses), up to a constant in each round.

        It is laid out a hypothesis at a time, which is several times faster for few hypotheses.
        """
        raise NotImplementedError

    def evidence(self, observations: Floats) -> Floats:
        """The log-likelihood with its largest entry at 0, and clipped: ℓ ← max(ℓ, −cap).

        An observation that every hypothesis rules out says nothing.
        """
        with np.errstate(divide="ignore", over="ignore"):
            likelihood = np.maximum(self.log_likelihood(observations), -1e300)
        relative: Floats = likelihood - likelihood.max(axis=-1, keepdims=True)
        return np.maximum(relative, -(self.cap or MAX_EVIDENCE))


class Generative(Likelihood, frozen=True):
    """A model that is a distribution of observations, so that it can be emulated and predicted."""

    def sample(self, random: "np.random.Generator", state: int, count: int) -> Floats:
        """So many observations, with this hypothesis true."""
        raise NotImplementedError

    def divergence(self, state: int) -> Floats:
        """KL(state ‖ θ) for each hypothesis θ: the mean of log L(state)/L(θ) (eq. 10)."""
        raise NotImplementedError

    def divergence_bound(self) -> float:
        """No divergence between two hypotheses is larger. It takes no look at every pair."""
        raise NotImplementedError

    def variance(self, state: int) -> Floats:
        """The variance of the same log-likelihood ratios."""
        raise NotImplementedError


def check_length(key: str, entries: Sized, hypotheses: int) -> None:
    if len(entries) != hypotheses:
        counted = "1 entry" if len(entries) == 1 else f"{len(entries)} entries"
        raise InputError(f"{key} has {counted}, but there are {hypotheses} hypotheses")


def as_distribution(key: str, probabilities: Sequence[float]) -> Floats:
    """Probabilities that sum to 1 exactly, from ones that do so as people round them."""
    values = np.array(probabilities, float)
    if (values < 0).any():
        raise InputError(f"{key} holds a negative probability")
    total = sum(probabilities)
    if abs(total - 1) > 0.0201:
        raise InputError(f"{key} sums to {total:g}, but probabilities must sum to 1")
    return np.asarray(values / total)
