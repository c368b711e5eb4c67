"""From log-ratios to impact: C = 1 − 1 / (1 + Σ_θ exp(−λ(θ))) (eqs. 6 and 7).

Written that way C rounds to 0 in a fleet of a few dozen, so it is kept as a logarithm and a sign.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fusion_core.arrays import Floats, Ints


@dataclass(frozen=True)
class Impact:
    log_size: Floats
    sign: Floats

    @classmethod
    def of(cls, log_ratios: Floats, states: Ints, weights: Floats) -> Self:
        """The weighted sum of C over terms, for each column.

        Shapes: log_ratios (..., terms, columns, hypotheses), states (terms,), weights (terms,
        columns). The terms are the states, each weighted by its share of the rounds. With
        forgetting, the belief stays short of 1 even with nobody pinned, and that baseline enters
        as further terms with negative weights.
        """
        wrong = np.arange(log_ratios.shape[-1]) != states[:, None, None]
        counted = wrong & (weights != 0)[..., None]
        exponents = np.where(counted, -np.clip(log_ratios, -1e300, np.inf), -np.inf)
        log_doubt = -np.logaddexp(0, -np.logaddexp.reduce(exponents, axis=-1))
        with np.errstate(divide="ignore", invalid="ignore"):
            # SciPy's logsumexp would do, but importing it takes as long as all else in `theory`.
            top = log_doubt.max(axis=-2)
            total = (weights * np.exp(log_doubt - top[..., None, :])).sum(axis=-2)
            size, sign = top + np.log(np.abs(total)), np.sign(total)
        return cls(np.where(np.isnan(size), -np.inf, size), np.nan_to_num(sign))

    @property
    def value(self) -> Floats:
        return self.sign * np.exp(self.log_size)

    def shares(self) -> Floats:
        """Each column's part of the total size, with its sign; NaN if there is nothing to share."""
        with np.errstate(invalid="ignore"):
            shares: Floats = np.exp(self.log_size - np.logaddexp.reduce(self.log_size))
        return self.sign * shares


def against_baseline(
    pinned: Floats, baseline: Floats | None, states: Ints, shares: Floats
) -> tuple[Floats, Ints, Floats]:
    """The arguments of `Impact.of` for C(pinned) − C(baseline), or for C(pinned) alone."""
    if baseline is None:
        return pinned, states, shares
    both = np.concatenate([pinned, np.broadcast_to(baseline, pinned.shape)], axis=-3)
    return both, np.tile(states, 2), np.concatenate([shares, -shares])


def jain_index(shares: Floats) -> float:
    """1 when all have the same impact, and 1/agents when one has all of it."""
    return float(np.abs(shares).sum() ** 2 / (len(shares) * (shares**2).sum() or np.nan))
