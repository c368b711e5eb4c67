"""The server's arithmetic: collect one round's beliefs, keep the pins, and fuse.

Of each agent it knows the weight alone. No model is used here or anywhere in the server.
"""

import time
from collections.abc import Callable

import numpy as np

from fusion_core.arrays import Bools, Floats, Ints
from fusion_core.fusing import Combiner
from fusion_core.rules import UNKNOWN, Pin, Policy
from fusion_core.runlog import Round, Standing
from fusion_core.scenario import Phase, Scenario


class Fusion:
    """It goes on from `start`. `labels` holds each round's truth, and replaces the scenario's."""

    def __init__(
        self,
        scenario: Scenario,
        labels: Ints | None = None,
        *,
        start: Standing | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        start = start or Standing.opening(scenario)
        self.scenario = scenario
        self._labels = labels
        self._clock, self._time = clock, start.time
        agents, hypotheses = len(scenario.agents), len(scenario.hypotheses)
        self.round = start.round + 1
        """The one that is open."""
        self._combiner = Combiner(scenario, start)
        self._beliefs = np.zeros((agents, hypotheses))
        self._anchors = np.zeros(agents, np.int64)
        self._spoke = np.zeros(agents, bool)
        self._phases = iter([Phase(range(1), UNKNOWN, ()), *scenario.phases()])
        self._phase = next(phase for phase in self._phases if start.round in phase.rounds)
        self.pins = {pin.agent: pin for pin in start.policy.pins}
        self._adopt_pins()

    @property
    def fused(self) -> Floats:
        return self._combiner.fused

    @property
    def aside(self) -> Bools:
        """Who is being left out, although it speaks."""
        return self._combiner.aside

    def add(self, agent: int, anchor: int, belief: Floats) -> None:
        self._spoke[agent] = True
        self._anchors[agent] = anchor
        self._beliefs[agent] = belief

    def set_pin(self, agent: int, pin: Pin | None) -> None:
        """From the open round on, and until the scenario has a new pin for this agent."""
        self._follow_scenario()
        self.pins.pop(agent, None)
        if pin is not None:
            self.pins[agent] = pin
        self._adopt_pins()

    def close(self, dropped: dict[str, int], overdue: float = 0.0) -> Round:
        """Fuse what was added, and move on. A round that is `overdue` is dated to its deadline."""
        self._follow_scenario()
        due = round((self._clock() - overdue) * 1e6)
        self._time = max(self._time + 1, due)  # the clock may be set back
        record = self._combiner.fuse(
            self._time,
            spoke=self._spoke,
            anchors=self._anchors,
            beliefs=self._beliefs,
            truth=self._phase.state if self._labels is None else int(self._labels[self.round - 1]),
            policy=self._policy,
            dropped=dropped,
        )
        self._spoke.fill(False)
        self.round += 1
        return record

    def _follow_scenario(self) -> None:
        """Apply only what the scenario changes in the open round, so an operator's pins stay."""
        if self.round not in self._phase.rounds:
            before, self._phase = set(self._phase.pins), next(self._phases)
            ended, begun = before - set(self._phase.pins), set(self._phase.pins) - before
            self.pins = {agent: pin for agent, pin in self.pins.items() if pin not in ended}
            self.pins |= {pin.agent: pin for pin in begun}
            self._adopt_pins()

    def _adopt_pins(self) -> None:
        self._policy = Policy(tuple(pin for _, pin in sorted(self.pins.items())))
