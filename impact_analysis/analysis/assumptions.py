"""Whether each agent speaks as often, and says as much, as the scenario states.

A light agent barely moves the fused belief, so the comparison of log-ratios alone would miss it.
"""

from collections import defaultdict

import numpy as np
from scipy.special import bdtr

from fusion_core.arrays import Floats, Ints
from fusion_core.errors import quote
from fusion_core.runlog import Block
from impact_analysis.analysis.accuracy import states_in
from impact_analysis.analysis.batches import Batches
from impact_analysis.analysis.checks import Check
from impact_analysis.analysis.expectation import Expectation
from impact_analysis.analysis.intervals import p_value
from impact_analysis.analysis.results import Finding
from impact_analysis.analysis.settling import LEAST_ROUNDS, PhaseClock


class Assumptions:
    def __init__(self, expectation: Expectation) -> None:
        self._expectation = expectation
        self._names = [agent.name for agent in expectation.scenario.agents]
        size = len(self._names), len(expectation.scenario.hypotheses)
        self._clock = PhaseClock()
        self._spoke = Batches(size[0], 1)
        self._evidence: dict[int, Batches] = defaultdict(lambda: Batches(*size))

    def add(self, block: Block, evidence: Floats) -> None:
        self._spoke.add(block.spoke[..., None].astype(float), np.ones(block.spoke.shape))
        gaps = (block.numbers[:, None] - block.anchors) * block.spoke
        # An uplink that spans a change of state belongs to neither state.
        pure = block.spoke & (gaps <= self._clock.ages(block.truth)[:, None])
        observations = self._observations_in(gaps) * pure
        evidence = evidence * pure[..., None]
        for state in states_in(block.truth):
            rows = block.truth == state
            chosen = evidence[rows]
            self._evidence[state].add(chosen[..., state, None] - chosen, observations[rows])

    def _observations_in(self, gaps: Ints) -> Floats:
        """How many observations' worth an uplink holds, once the older ones have faded."""
        fleet = self._expectation.fleet
        earlier = np.maximum(gaps - 1.0, 0)
        if fleet.symmetric and fleet.forgetting > 0:
            beta = 1 - fleet.forgetting
            earlier = beta * (1 - beta**earlier) / fleet.forgetting
        return np.asarray(1 + fleet.listening * earlier)

    def participation(self) -> Floats:
        return np.asarray(self._spoke.replicates()[0, :, 0])

    def checks(self) -> list[Check]:
        long = [state for state, seen in self._evidence.items() if seen.rounds >= LEAST_ROUNDS]
        checks = [self._informativeness_check(state) for state in long]
        return [self._participation_check(), *checks] if self._spoke.rounds >= LEAST_ROUNDS else []

    def _participation_check(self) -> Check:
        stated, rounds = self._expectation.fleet.participation, self._spoke.rounds
        replicates = self._spoke.replicates()[..., 0]
        uplinks = np.rint(replicates[0] * rounds)
        tail = np.minimum(bdtr(uplinks, rounds, stated), bdtr(rounds - uplinks, rounds, 1 - stated))
        by_batches = p_value(replicates, stated, np.zeros_like(stated), tolerance=1e-9)

        def describe(k: int) -> Finding:
            return Finding(
                "participation",
                self._names[k],
                f"Agent {quote(self._names[k])} spoke in {replicates[0, k]:.1%} of the rounds, "
                f"where the scenario says {stated[k]:.1%}.",
            )

        return Check(np.maximum(2 * tail, by_batches), describe)

    def _informativeness_check(self, state: int) -> Check:
        stated, seen = self._expectation.informativeness(state), self._evidence[state]
        replicates = seen.replicates()
        least = np.sqrt(stated.variance / np.maximum(seen.weight, 1)[:, None])
        blur = stated.blur(seen.rounds)
        p_values = p_value(replicates, stated.mean, least, tolerance=1e-6, blur=blur)
        p_values[:, state] = np.nan
        hypotheses = self._expectation.scenario.hypotheses

        def describe(k: int, wrong: int) -> Finding:
            return Finding(
                "informativeness",
                self._names[k],
                f"Agent {quote(self._names[k])} gave {replicates[0, k, wrong]:.3g} nats an "
                f"observation for {quote(hypotheses[state])} against {quote(hypotheses[wrong])}, "
                f"where the scenario says {stated.mean[k, wrong]:.3g}.",
            )

        return Check(p_values, describe)
