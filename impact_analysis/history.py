"""A run's rounds as plain arrays, for those who want to look for themselves."""

from dataclasses import dataclass

import numpy as np

from fusion_core.arrays import Bools, Floats, Ints
from fusion_core.rules import decide
from impact_analysis.view import View


@dataclass(frozen=True)
class History:
    """A truth or a decision is an index into `hypotheses`, or −1 if it is unknown or tied."""

    hypotheses: tuple[str, ...]
    agents: tuple[str, ...]
    rounds: Ints
    times: Floats
    """Unix seconds."""
    truth: Ints
    decisions: Ints
    log_beliefs: Floats
    """(rounds, hypotheses)"""
    spoke: Bools
    """(rounds, agents)"""
    aside: Bools
    """(rounds, agents): who the guard had set aside."""


def read_history(view: View) -> History:
    scenario = view.log.scenario
    agents = tuple(agent.name for agent in scenario.agents)
    none, nobody = np.empty(0, np.int64), np.empty((0, len(agents)), bool)
    parts = [(none, none, none, np.empty((0, len(scenario.hypotheses))), nobody, nobody)]
    parts += [
        (b.numbers, b.times, b.truth, b.fused, b.spoke, np.broadcast_to(b.aside, b.spoke.shape))
        for b in view.blocks()
        if b.side == 0
    ]
    numbers, times, truth, fused, spoke, aside = (
        np.concatenate(part) for part in zip(*parts, strict=True)
    )
    return History(
        scenario.hypotheses, agents, numbers, times / 1e6, truth, decide(fused), fused, spoke, aside
    )
