"""The update rules, written once.

A belief is a vector of log-probabilities over the hypotheses. Every function works over any
leading axes, so one agent, a whole fleet and a block of rounds go through the same code. Equation
numbers are those of Kayaalp, İnan, Koivunen and Sayed, "Causal Impact Analysis for Asynchronous
Decision Making". Forgetting δ, with β = 1 − δ, is our extension; δ = 0 gives the paper's rules.

`adapt` and the rules in `pooling` give a belief up to a constant. Whoever sends or stores one calls
`normalise`. The simulator saves that cost by carrying log-ratios, where the rules are linear.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from fusion_core.arrays import Bools, Floats, Ints

Protocol = Literal["synchronous", "asymmetric", "symmetric"]
Idle = Literal["silent", "uniform"]
PoolingRule = Literal["geometric", "arithmetic", "median"]
Reason = Literal["deaf", "erratic", "contradicting"]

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
    noise: float = 0.0
    """The standard deviation of what is added to each log-ratio, afresh in every round."""


class Aside(msgspec.Struct, frozen=True, array_like=True):
    """An agent that the guard counts as absent, although it speaks."""

    agent: int
    reason: Reason


class Policy(msgspec.Struct, frozen=True):
    """How the server treats the agents in a round."""

    pins: tuple[Pin, ...] = ()
    muted: tuple[int, ...] = ()
    """Agents that count as absent, whatever they would have said."""
    weights: tuple[float, ...] | None = None
    """In place of the scenario's."""
    aside: tuple[Aside, ...] = ()

    def weights_or(self, usual: Floats) -> Floats:
        return usual if self.weights is None else np.array(self.weights)

    def in_effect(self) -> "Policy":
        """The policy without a guard that hears the same agents: whoever is aside is muted."""
        if not self.aside:
            return self
        gone = {entry.agent for entry in self.aside}
        pins = [replace(pin, idle="silent") if pin.agent in gone else pin for pin in self.pins]
        return Policy(tuple(pins), tuple(sorted({*self.muted, *gone})), self.weights)


@dataclass(frozen=True)
class PinMask:
    """A set of pins, as arrays over the fleet."""

    pinned: Bools  # (agents,)
    always_heard: Bools  # (agents,)
    beliefs: Floats  # (agents, hypotheses)
    noise: Floats  # (agents,)

    @classmethod
    def of(cls, pins: Iterable[Pin], agents: int, hypotheses: int) -> Self:
        pinned, always_heard = np.zeros((2, agents), bool)
        mask = cls(pinned, always_heard, np.zeros((agents, hypotheses)), np.zeros(agents))
        for pin in pins:
            mask.pinned[pin.agent] = True
            mask.always_heard[pin.agent] = pin.idle == "uniform"
            mask.beliefs[pin.agent] = pin.log_belief
            mask.noise[pin.agent] = pin.noise
        return mask

    def shaken(self, draws: Floats) -> Floats:
        """The noisy pins' beliefs, from standard normal draws (..., noisy agents, hypotheses)."""
        noisy = self.noise > 0
        return np.asarray(self.beliefs[noisy] + draws * (self.noise[noisy, None] / np.sqrt(2)))

    def apply(
        self, beliefs: Floats, spoke: Bools, shaken: Floats | None = None
    ) -> tuple[Floats, Bools]:
        """The beliefs (..., agents, hypotheses) to pool, and who counts as heard (..., agents)."""
        agents = self.pinned.nonzero()[0]
        if not len(agents):
            return beliefs, spoke
        beliefs = beliefs.copy(order="K")
        # A pinned agent that is silent gets all zeros, which is uniform.
        beliefs[..., agents, :] = spoke[..., agents, None] * self.beliefs[agents]
        if shaken is not None:
            noisy = self.noise.nonzero()[0]
            beliefs[..., noisy, :] = spoke[..., noisy, None] * shaken
        return beliefs, spoke | self.always_heard


def uniform(hypotheses: int) -> Floats:
    """The belief that everyone starts from."""
    return np.full(hypotheses, -np.log(hypotheses))


def normalise(beliefs: Floats) -> Floats:
    """Shift log-beliefs (..., hypotheses) so that their probabilities sum to 1."""
    total: Floats = np.logaddexp.reduce(beliefs, axis=-1, keepdims=True)
    return beliefs - total


def adapt(prior: Floats, evidence: Floats, forgetting: float) -> Floats:
    """An agent's step, ψ ∝ L · prior^β (eqs. 1 and 5), on arrays (..., hypotheses)."""
    return fade(prior, forgetting) + evidence


def decide(beliefs: Floats) -> Ints:
    """The index of the most believed hypothesis in (..., hypotheses), or UNKNOWN for a tie."""
    # With the hypotheses outermost, NumPy's inner loops are long.
    by_hypothesis = np.ascontiguousarray(beliefs.T)
    leads = by_hypothesis >= by_hypothesis.max(axis=0) - _TIE
    index = np.einsum("h,h...->...", np.arange(len(leads), dtype=np.int16), leads)
    return np.where(leads.sum(axis=0, dtype=np.int16) == 1, index, np.int64(UNKNOWN)).T


def fade(belief: Floats, forgetting: float, rounds: int = 1) -> Floats:
    """What is left of a belief, or of evidence, so many rounds later."""
    return (1 - forgetting) ** rounds * belief if forgetting else belief
