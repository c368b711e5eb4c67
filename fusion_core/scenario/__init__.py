"""A scenario: the hypotheses, the agents, the protocol and the interventions of one fleet."""

from fusion_core.scenario.resolved import Agent, Change, Impairment, Intervention, Phase, Scenario

__all__ = ["Agent", "Change", "Impairment", "Intervention", "Phase", "Scenario"]
