"""The replays behind each agent's impact, under a pooling rule that is not linear.

They are stepped round by round, side by side, at a cost that grows with the square of the fleet. So
in a large fleet only the agents with the most weight in an average round are replayed.
"""

import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.pooling import POOLS
from fusion_core.rules import normalise
from fusion_core.runlog import Block, Standing
from fusion_core.scenario import Scenario

_MOST_ENTRIES = 2**15  # replays × agents × hypotheses


def replayed_agents(scenario: Scenario) -> Ints:
    """Those whose impact can be measured."""
    agents = len(scenario.agents)
    if scenario.pooling == "geometric":
        return np.arange(agents)
    sway = scenario.weights * [scenario.participation(agent) for agent in scenario.agents]
    most = max(1, _MOST_ENTRIES // (agents * len(scenario.hypotheses)))
    return np.sort(np.argsort(-sway, kind="stable")[:most])


class SteppedReplays:
    def __init__(self, scenario: Scenario, start: Standing) -> None:
        self._scenario, self._pool = scenario, POOLS[scenario.pooling]
        self._agents = replayed_agents(scenario)
        self._fused = np.tile(start.fused, (len(self._agents) + 1, 1))
        self._priors = np.tile(start.priors, (len(self._agents) + 1, 1, 1))

    def advance(self, block: Block, evidence: Floats) -> Floats:
        """As `PinnedReplays.advance`. An agent that is not replayed gets the one with no pin."""
        forgetting = self._scenario.forgetting
        weights = block.policy.weights_or(self._scenario.weights)
        if block.rebuilt is not None:
            self._fused[:] = block.rebuilt
        gaps = np.ascontiguousarray(block.heard_gaps)[..., None]
        evidence = np.ascontiguousarray(evidence)
        pinned = np.arange(len(self._agents)), self._agents
        left, heard = (1 - forgetting) ** gaps, block.heard[:, None].repeat(len(self._fused), 1)
        history = np.empty((len(evidence), *self._fused.shape))
        for row, spoke in enumerate(block.spoke):
            priors = np.where(gaps[row] > 1, self._priors, self._fused[:, None])
            beliefs = left[row] * priors + evidence[row]
            beliefs[pinned] = 0
            pooled = self._pool(self._fused, beliefs, heard[row], weights, forgetting)
            history[row] = self._fused = normalise(pooled)
            self._priors[:, spoke] = self._fused[:, None]
        columns = np.full(len(weights) + 1, len(self._agents))
        columns[self._agents] = pinned[0]
        return np.asfortranarray(history[:, columns])
