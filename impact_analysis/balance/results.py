"""What balancing returns. A number that is not known is NaN here, and null in JSON."""

import msgspec

from fusion_core.rules import Protocol
from impact_analysis.analysis.results import Basis


class Figures(msgspec.Struct, frozen=True):
    """A fleet under one set of weights, the scenario's own interventions set aside."""

    largest_impact: float
    """In size: with forgetting, an agent that misleads has a negative impact."""
    log_largest_impact: float
    """Its natural logarithm, which a large fleet does not round to 0."""
    fairness: float
    """Jain's index of the agents' impacts."""
    speed: float
    """The nats that a round adds against the hardest of the hypotheses that the fleet rules out.

    Those are the same before and after: the ones that it rules out before.
    """
    doubt: float
    """The belief in the wrong hypotheses with nobody pinned. It is 0 without forgetting."""
    weakest_lie: float
    """The least strength at which some agent alone overturns the decision."""


class AgentBalance(msgspec.Struct, frozen=True):
    """The weights are shares of 1."""

    weight_before: float
    weight_after: float
    impact_before: float
    impact_after: float


class Balance(msgspec.Struct, frozen=True):
    protocol: Protocol
    forgetting: float
    basis: Basis
    changed: bool
    """False if no better weights were found."""
    before: Figures
    after: Figures
    notes: list[str]
    weights: dict[str, float]
    """For each agent or group, as the new scenario states them."""
    agents: dict[str, AgentBalance]
