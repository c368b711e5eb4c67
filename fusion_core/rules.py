"""The update rules, written once.

A belief is a vector of log-probabilities over the hypotheses. Every function works over any
leading axes, so one agent, a whole fleet and a block of rounds go through the same code. Equation
numbers are those of Kayaalp, İnan, Koivunen and Sayed, "Causal Impact Analysis for Asynchronous
Decision Making". Forgetting δ, with β = 1 − δ, is our extension; δ = 0 gives the paper's rules.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

import msgspec
import numpy as np

from fusion_core.arrays import Bools, Floats, Ints

Protocol = Literal["synchronous", "asymmetric", "symmetric"]
Idle = Literal["silent", "uniform"]

UNKNOWN = -1
"""In place of a hypothesis's index: a truth that is not known, or a decision that is tied."""

_TIE = 1e-9  # log-beliefs this close differ by rounding alone


class Pin(msgspec.Struct, frozen=True):
    """One agent's belief, fixed at the server.

    With `idle="uniform"`, the agent is also heard to say "uniform" whenever it is silent.
    """

    agent: int
    log_belief: tuple[float, ...]
    idle: Idle = "silent"


@dataclass(frozen=True)
class PinMask:
    """A set of pins, as arrays over the fleet."""

    pinned: Bools  # (agents,)
    always_heard: Bools  # (agents,)
    beliefs: Floats  # (agents, hypotheses)

    @classmethod
    def of(cls, pins: Iterable[Pin], agents: int, hypotheses: int) -> Self:
        mask = cls(np.zeros(agents, bool), np.zeros(agents, bool), np.zeros((agents, hypotheses)))
        for pin in pins:
            mask.pinned[pin.agent] = True
            mask.always_heard[pin.agent] = pin.idle == "uniform"
            mask.beliefs[pin.agent] = pin.log_belief
        return mask

    def apply(self, beliefs: Floats, spoke: Bools) -> tuple[Floats, Bools]:
        """The beliefs (..., agents, hypotheses) to pool, and who counts as heard (..., agents)."""
        said = np.where(spoke[..., None], self.beliefs, 0.0)  # all zeros is uniform
        return np.where(self.pinned[:, None], said, beliefs), spoke | self.always_heard


def uniform(hypotheses: int) -> Floats:
    """The belief that everyone starts from."""
    return np.full(hypotheses, -np.log(hypotheses))


def normalise(beliefs: Floats) -> Floats:
    """Shift log-beliefs (..., hypotheses) so that their probabilities sum to 1."""
    total: Floats = np.logaddexp.reduce(beliefs, axis=-1, keepdims=True)
    return beliefs - total


def adapt(prior: Floats, evidence: Floats, forgetting: float) -> Floats:
    """An agent's step, ψ ∝ L · prior^β (eqs. 1 and 5), on arrays (..., hypotheses)."""
    return normalise((1 - forgetting) * prior + evidence)


def pool(
    previous: Floats, beliefs: Floats, heard: Bools, weights: Floats, forgetting: float
) -> Floats:
    """The server's step, μ ∝ ∏ ψ_k^π_k, with its own prior μ^β in place of the absent (eq. 4).

    Shapes: previous (..., hypotheses), beliefs (..., agents, hypotheses), heard (..., agents),
    weights (agents,). The sum runs in the order of the agents, so the order of arrival cannot
    change a bit of it.
    """
    prior = (1 - forgetting) * previous[..., None, :]
    return normalise((weights[:, None] * np.where(heard[..., None], beliefs, prior)).sum(axis=-2))


def decide(beliefs: Floats) -> Ints:
    """The index of the most believed hypothesis in (..., hypotheses), or UNKNOWN for a tie."""
    leads = beliefs >= beliefs.max(axis=-1, keepdims=True) - _TIE
    return np.where(leads.sum(axis=-1) == 1, leads.argmax(axis=-1), UNKNOWN)
