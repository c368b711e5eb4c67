"""What an analysis returns. A number that is not known is NaN here, and null in JSON."""

import math
from typing import Literal

import msgspec

from fusion_core.rules import PoolingRule, Protocol, Reason
from fusion_core.runlog import Origin

Verdict = Literal["agrees", "disagrees", "inconclusive", "no-theory"]

Basis = Literal["models", "training", "measured"]
"""Where the theory's informativeness comes from: the scenario's models, its training rows, or, for
want of either, this very log, which then also gives the participation."""


class Estimate(msgspec.Struct, frozen=True):
    """A measured value with its 95% interval, beside the theory's."""

    measured: float = math.nan
    low: float = math.nan
    high: float = math.nan
    theory: float = math.nan


class Finding(msgspec.Struct, frozen=True):
    """A way in which the log departs from the theory or its assumptions by more than chance."""

    about: str
    agent: str | None
    message: str


class Spell(msgspec.Struct, frozen=True):
    """Rounds in which the guard had set an agent aside, both ends included."""

    agent: str
    reason: Reason
    first_round: int
    last_round: int | None
    """None if the agent was still set aside at the end."""


class AgentResult(msgspec.Struct, frozen=True):
    participation: float
    informativeness: dict[str, Estimate]
    """The mean evidence of one observation against each wrong hypothesis, in nats."""
    informativeness_by_state: dict[str, dict[str, float]]
    """The same for each true state. It is negative where the agent favours the wrong one."""
    impact: Estimate
    """Of pinning this agent alone to the uniform belief, the run's own pins set aside."""
    share: float
    flipped: float
    """The share of decisions that the same pin would have changed."""
    accuracy_change: float
    accuracy_alone: float
    """Had the decision rested on this agent's evidence only."""
    balanced_accuracy_alone: float
    late: int
    """How many of its uplinks missed their deadline."""
    heard: float
    """The participation after the guard."""
    aside: float
    """The share of rounds in which the guard had set it aside."""
    limited: int
    """Its uplinks whose evidence the guard cut."""


class Analysis(msgspec.Struct, frozen=True):
    run: str
    protocol: Protocol
    origin: Origin
    counterfactual: bool
    notes: list[str]
    forgetting: float
    pooling: PoolingRule
    guard: bool
    period: float | None
    """Of most real-time rounds. The theory then takes the participation that was measured."""
    first_round: int
    rounds: int
    labelled_rounds: int
    replay_error: float
    verdict: Verdict
    explanation: str
    findings: list[Finding]
    theory_basis: Basis
    pinned: list[str]
    set_aside: list[Spell]
    log_ratio: dict[str, Estimate]
    """log μ(truth)/μ(θ) at steady state, for each wrong hypothesis θ, under the run's pins."""
    growth: dict[str, Estimate]
    """The log-ratio's step in rounds where nothing holds it back; empty if there are none."""
    impact: Estimate
    """Of the run's own pins."""
    accuracy: float
    balanced_accuracy: float
    decisions_changed: float
    """In a counterfactual run, the share that differ from those of the run that it replays."""
    original_accuracy: float
    messages: dict[str, int]
    events: dict[str, int]
    ranking: list[str]
    """The agents, strongest first: by impact, or on real data, where that saturates, by flips."""
    agents: dict[str, AgentResult]
