"""One figure for a run in which the truth or the pins change.

A *regime* is a true state together with a policy. Each has its own steady state, and a run's
figure is their average by shares of rounds.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.rules import Policy


class Regime(NamedTuple):
    state: int
    policy: Policy


def under_intervention(regimes: Iterable[Regime]) -> list[Regime]:
    """The regimes that a headline figure is about: those with pins, if there are any."""
    regimes = list(regimes)
    return [regime for regime in regimes if regime.policy.pins] or regimes


def wrong_weights(states: Ints, rounds: Floats, hypotheses: int) -> Floats:
    """Weights (regimes, hypotheses) that average each hypothesis over the rounds when it is wrong.

    They are all 0 for a hypothesis that is never wrong.
    """
    weights = rounds[:, None] * (np.arange(hypotheses) != states[:, None])
    return np.asarray(weights / np.maximum(weights.sum(axis=0), 1e-300))


def average(values: Floats, weights: Floats) -> Floats:
    """Average (regimes, ..., hypotheses) over the regimes. Values may be infinite."""
    weights = np.expand_dims(weights, tuple(range(1, values.ndim - 1)))
    with np.errstate(invalid="ignore"):
        total: Floats = np.where(weights > 0, weights * values, 0.0).sum(axis=0)
    return total
