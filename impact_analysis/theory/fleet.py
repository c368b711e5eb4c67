"""Where the fused log-ratio settles, and how fast.

With weights π, participation p, informativeness d, β = 1 − δ, and the agents in M pinned to
log-ratios c:

                 Σ_{k∉M} π_k w_k d_k + Σ_{m∈M} π_m p_m c_m
    E λ∞ = ──────────────────────────────────────────────────────
            δ + β Σ_{m∈M} π_m p_m + β δ Σ_{k∉M} lag_k

Under the symmetric protocol w = p / (1 − β (1 − p)(1 + π p)) and lag = π w (1 − p). Otherwise
w = p and lag = 0. With δ = 0 and one pin, this is Theorem 1 (synchronous) or Theorem 3
(symmetric). A pin with `idle="uniform"` is heard in every round, so its p_m in the denominator
becomes 1, which gives Theorem 2 as printed. Where the denominator is 0 nothing holds λ back, and it
grows by Σ π w d / (1 + Σ lag) a round.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fusion_core.arrays import Bools, Floats
from fusion_core.rules import Idle, Pin, PinMask, Policy
from fusion_core.runlog import Origin
from fusion_core.scenario import Scenario
from impact_analysis.theory.informativeness import Informativeness

_HEAVY = 32  # agents; any other has at most a thirtieth of the weight


@dataclass(frozen=True)
class Fleet:
    """A scenario as the theory sees it. Arrays are (agents,)."""

    weights: Floats
    participation: Floats
    listening: Floats
    """The chance that a silent agent observed something: 1, unless its recording has gaps."""
    forgetting: float
    symmetric: bool

    @classmethod
    def of(cls, scenario: Scenario, origin: Origin) -> Self:
        willing = np.array([scenario.participation(agent) for agent in scenario.agents])
        able = np.array([1.0 if origin == "emulated" else a.availability for a in scenario.agents])
        speaks = willing * able
        listening = _ratio(able - speaks, 1 - speaks, otherwise=1.0)
        symmetric = scenario.protocol == "symmetric"
        return cls(scenario.weights, speaks, listening, scenario.forgetting, symmetric)

    def under(self, policy: Policy) -> Self:
        """With the policy's weights and without its muted agents. Pins are given separately."""
        participation = self.participation.copy()
        participation[list(policy.muted)] = 0
        return replace(self, weights=policy.weights_or(self.weights), participation=participation)

    @cached_property
    def gain(self) -> Floats:
        """π w: the share of an agent's evidence that reaches the fused belief."""
        p, beta = self.participation, 1 - self.forgetting
        if not self.symmetric:
            return self.weights * p
        return self.weights * _ratio(p, 1 - beta * (1 - p) * (1 + self.weights * p), otherwise=0.0)

    @cached_property
    def lag(self) -> Floats:
        return self.gain * (1 - self.participation) * self.symmetric

    @cached_property
    def pull(self) -> Floats:
        """π p: the share of a pinned belief that reaches the fused one."""
        return self.weights * self.participation

    def drives(self, informativeness: Floats) -> Floats:
        """π w d, (agents, hypotheses): each agent's part in the numerator of E λ∞."""
        return self.gain[:, None] * self.per_round(informativeness)

    def per_round(self, informativeness: Floats) -> Floats:
        """The evidence (agents, hypotheses) that acts as d, given gaps in a recording."""
        carried = (1 - self.forgetting) * (1 - self.participation) * self.symmetric
        return informativeness * (1 - carried * (1 - self.listening))[:, None]

    def grows(self, pins: PinMask) -> bool:
        return bool(self.restraint(*self._leak_and_lag(pins)) == 0)

    def log_ratio(self, informativeness: Floats, pins: PinMask, state: int) -> Floats:
        """E λ∞ against each hypothesis; infinite where it grows."""
        pinned_to = pins.beliefs[:, state, None] - pins.beliefs
        pull = (self.pull * pins.pinned) @ pinned_to
        drive = (self.gain * ~pins.pinned) @ self.per_round(informativeness) + pull
        return _limit(drive, self.restraint(*self._leak_and_lag(pins)))

    def unpinned_log_ratio(self, informativeness: Floats, state: int) -> Floats:
        return self.log_ratio(informativeness, PinMask.of((), *informativeness.shape), state)

    def growth(self, informativeness: Floats, pins: PinMask) -> Floats:
        """The mean step of λ against each hypothesis, where it grows."""
        drive = (self.gain * ~pins.pinned) @ self.per_round(informativeness)
        return drive / (1 + self._leak_and_lag(pins)[1])

    def log_ratio_with_each_pinned(self, informativeness: Floats, idle: Idle) -> Floats:
        """E λ∞, (agents, hypotheses), with one agent at a time pinned to the uniform belief."""
        drives = self.drives(informativeness)
        return _limit(drives.sum(axis=0) - drives, self.restraint(*self._each(idle))[:, None])

    def audible(self, idle: Idle) -> Bools:
        """The agents on which a pin would ever be heard."""
        return self._each(idle)[0] > 0

    def time_constant(self, pins: PinMask) -> float:
        """In how many rounds a disturbance of λ, or of its growth, fades by a factor of e."""
        rough = float(self._time_constant(*self._leak_and_lag(pins), ~pins.pinned))
        return max(rough, float(_rounds_to_fade(self._slowest(pins)))) if self.symmetric else rough

    def time_constant_with_each_pinned(self) -> Floats:
        """The rough form serves for a light agent, whose pin fades far slower than any echo."""
        agents = len(self.weights)
        constants = self._time_constant(*self._each("silent"), np.ones(agents, bool))
        if self.symmetric:
            for k in np.argsort(-self.pull)[:_HEAVY].tolist():
                exact = self.time_constant(PinMask.of([Pin(k, (0.0,))], agents, 1))
                constants[k] = max(constants[k], exact)
        return constants

    def least_noise(self, informativeness: Informativeness, pins: PinMask) -> Floats:
        """A lower bound on √n times the standard error of a mean of λ, or of its growth.

        A sample can miss a rare event altogether and look far steadier than it is.
        """
        variance = informativeness.variance
        if not self.symmetric:
            p = self.participation[:, None]
            variance = _ratio(variance + (1 - p) * informativeness.mean**2, p, otherwise=0.0)
        leak, lag = self._leak_and_lag(pins)
        noise: Floats = np.sqrt((self.gain * ~pins.pinned) ** 2 @ variance)
        return noise / (self.restraint(leak, lag) or 1 + lag)

    def _leak_and_lag(self, pins: PinMask) -> tuple[Floats, Floats]:
        heard = np.where(pins.always_heard, 1.0, self.participation)
        return (self.weights * heard) @ pins.pinned, self.lag @ ~pins.pinned

    def _each(self, idle: Idle) -> tuple[Floats, Floats]:
        leak = self.weights if idle == "uniform" else self.pull
        return leak, self.lag.sum() - self.lag

    def restraint(self, leak: Floats, lag: Floats) -> Floats:
        """The denominator of E λ∞."""
        return self.forgetting + (1 - self.forgetting) * (leak + self.forgetting * lag)

    def _time_constant(self, leak: Floats, lag: Floats, free: Bools) -> Floats:
        beta = 1 - self.forgetting
        restraint = self.restraint(leak, lag)
        kept = np.where(restraint > 0, 1 - restraint / (1 + beta * lag), 0.0)
        if self.symmetric:  # a silent agent also holds on to an old belief
            holding = beta * (1 - self.participation[free & (self.gain > 0)])
            kept = np.maximum(kept, holding.max(initial=0.0))
        return _rounds_to_fade(kept)

    def _slowest(self, pins: PinMask) -> float:
        """The share of a disturbance that a symmetric round keeps, at most.

        An agent's own old belief comes back to it through λ, which slows a small fleet several
        times. The eigenvalues of the mean's recursion solve z = direct + Σ echo / (z − own), so
        one lies above all of `own`, and the next between the top two. The first is 1 if λ grows.
        """
        free, beta = ~pins.pinned & (self.gain > 0), 1 - self.forgetting
        p, pull, weights = self.participation[free], self.pull[free], self.weights[free]
        own = beta * (1 - p) * (1 + pull)
        echo = beta**2 * pull * p * (1 - p) * (1 + pull - weights)
        direct = beta * (1 - self._leak_and_lag(pins)[0] - pull @ (1 - p))
        poles = [0.0, 0.0, *np.sort(own)[-2:].tolist(), 1.0]
        low, high = poles[-3:-1] if self.grows(pins) else poles[-2:]
        while high - low > 1e-6 * (1 - low) + 1e-15:
            z = (low + high) / 2
            low, high = (z, high) if z < direct + (echo / (z - own)).sum() else (low, z)
        return float(low)


def _rounds_to_fade(kept: Floats | float) -> Floats:
    return np.asarray(-1 / np.log(np.clip(kept, 1e-300, 1 - 1e-15)))


def _ratio(top: Floats, bottom: Floats, *, otherwise: float) -> Floats:
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1.0), otherwise)


def _limit(drive: Floats, restraint: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(drive == 0, 0.0, drive / restraint)
