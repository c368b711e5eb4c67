"""Where a run stands after some round: all that the rounds to come build on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fusion_core.arrays import Floats, Ints, pack, unpack
from fusion_core.rules import Policy, uniform
from fusion_core.runlog.records import AGENT, ANCHOR, Checkpoint, Round
from fusion_core.scenario import Scenario


@dataclass
class Standing:
    """An agent's anchor is the last round that it spoke in. Only a symmetric run follows those."""

    round: int
    time: int
    fused: Floats  # (hypotheses,)
    policy: Policy
    anchors: Ints  # (agents,)
    priors: Floats  # (agents, hypotheses): the fused belief of each anchor; all zeros is uniform
    symmetric: bool

    @classmethod
    def opening(cls, scenario: Scenario) -> Self:
        """Before round 1."""
        return cls.of(scenario, Checkpoint(0, pack(uniform(len(scenario.hypotheses)))))

    @classmethod
    def of(cls, scenario: Scenario, checkpoint: Checkpoint) -> Self:
        """It raises ValueError if the checkpoint does not fit the scenario, or lacks anchors."""
        shape = len(scenario.agents), len(scenario.hypotheses)
        fused, symmetric = unpack(checkpoint.fused), scenario.protocol == "symmetric"
        anchors, priors = np.full(shape[0], checkpoint.round, np.int64), np.zeros(shape)
        if symmetric and checkpoint.round:
            anchors[:] = np.frombuffer(checkpoint.anchors, ANCHOR).reshape(shape[0])
            priors[:] = unpack(checkpoint.priors).reshape(shape)
        elif checkpoint.round:
            priors[:] = fused
        return cls(
            checkpoint.round,
            checkpoint.time,
            fused.reshape(shape[1]),
            checkpoint.policy,
            anchors,
            priors,
            symmetric,
        )

    def under(self, scenario: Scenario) -> Self:
        """A copy, from which a run of the same agents can go on under any protocol."""
        symmetric = scenario.protocol == "symmetric"
        return replace(
            self, anchors=self.anchors.copy(), priors=self.priors.copy(), symmetric=symmetric
        )

    def advance(self, record: Round) -> None:
        self.round, self.time, self.fused = record.number, record.time, unpack(record.fused)
        self.policy = record.policy or self.policy
        if self.symmetric:
            speakers = np.frombuffer(record.speakers, AGENT).astype(np.intp)
            self.anchors[speakers], self.priors[speakers] = record.number, self.fused

    def checkpoint(self) -> Checkpoint:
        heard = (self.anchors.astype(ANCHOR).tobytes(), pack(self.priors)) if self.symmetric else ()
        return Checkpoint(self.round, pack(self.fused), self.time, self.policy, *heard)
