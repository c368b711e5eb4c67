"""Emulated faults of a sensor. They act at the agent, so the server sees only their effect."""

from collections.abc import Sequence
from typing import Literal

import msgspec
import numpy as np

from fusion_core.arrays import Bools, Floats
from fusion_core.models.base import Likelihood

FaultKind = Literal["stuck", "biased", "inverted"]


class Fault(msgspec.Struct, frozen=True):
    """From its first round to its last, it is `on` for so many rounds and then `off`, in turn."""

    kind: FaultKind
    values: tuple[float, ...]
    """The reading that it is stuck at, the offset of each column, or the gain."""
    first_round: int
    last_round: int
    on: int = 1
    off: int = 0

    def strikes(self, rounds: range) -> Bools:
        numbers = np.arange(rounds.start, rounds.stop)
        within = (numbers >= self.first_round) & (numbers <= self.last_round)
        return np.asarray(within & ((numbers - self.first_round) % (self.on + self.off) < self.on))


def faulty_evidence(
    model: Likelihood, faults: Sequence[Fault], rounds: range, observations: Floats
) -> Floats:
    """The evidence (..., rounds, hypotheses) of observations (..., rounds, columns)."""
    gains = np.ones((len(rounds), 1))
    for fault in faults:
        now = fault.strikes(rounds)[:, None]
        match fault.kind:
            case "stuck":  # a missing reading stays missing
                observations = np.where(now & ~np.isnan(observations), fault.values, observations)
            case "biased":
                observations = observations + now * fault.values
            case "inverted":
                gains = np.where(now, -fault.values[0], gains)
    evidence = model.evidence(observations.reshape(-1, observations.shape[-1]))
    return evidence.reshape(*observations.shape[:-1], -1) * gains
