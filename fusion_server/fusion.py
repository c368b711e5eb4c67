"""The server's arithmetic: collect one round's beliefs, pin, pool, and make the record.

Of each agent it knows the weight alone. No model is used here or anywhere in the server.
"""

import time
from collections.abc import Callable

import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.rules import PinMask, Policy, normalise, pool, uniform
from fusion_core.runlog import Round
from fusion_core.scenario import Scenario


class Fusion:
    """`labels` holds the truth of each round of a recording, and replaces the scenario's."""

    def __init__(
        self,
        scenario: Scenario,
        labels: Ints | None = None,
        *,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.scenario = scenario
        self._clock, self._time = clock, 0
        self._labels = labels
        agents, hypotheses = self._shape = len(scenario.agents), len(scenario.hypotheses)
        self.round = 1
        self.fused = uniform(hypotheses)
        self._beliefs = np.zeros((agents, hypotheses))
        self._anchors = np.zeros(agents, np.int64)
        self._spoke = np.zeros(agents, bool)
        self._phases = iter(scenario.phases())
        self._enter_phase()

    def add(self, agent: int, anchor: int, belief: Floats) -> None:
        self._spoke[agent] = True
        self._anchors[agent] = anchor
        self._beliefs[agent] = belief

    def close(self, dropped: dict[str, int]) -> Round:
        """Fuse what was added, and move on to the next round."""
        if self.round not in self._phase.rounds:
            self._enter_phase()
        beliefs, heard = self._mask.apply(self._beliefs, self._spoke)
        scenario = self.scenario
        self.fused = normalise(
            pool(self.fused, beliefs, heard, scenario.weights, scenario.forgetting)
        )
        self._time = max(
            self._time + 1, round(self._clock() * 1e6)
        )  # even if the clock is set back
        record = Round.of(
            self.round,
            self._time,
            spoke=self._spoke,
            anchors=self._anchors,
            beliefs=self._beliefs,
            fused=self.fused,
            truth=self._phase.state if self._labels is None else int(self._labels[self.round - 1]),
            policy=self._policy,
            dropped=dropped,
        )
        self._spoke.fill(False)
        self.round += 1
        return record

    def _enter_phase(self) -> None:
        self._phase = next(self._phases)
        self._policy = Policy(self._phase.pins)
        self._mask = PinMask.of(self._phase.pins, *self._shape)
