"""Agents and server in one: the update rules, applied to evidence that is already known."""

import numpy as np

from fusion_core.arrays import Bools, Floats
from fusion_core.rules import PinMask, Policy, adapt, normalise, pool
from fusion_core.runlog import Round, Standing
from fusion_core.scenario import Scenario


class Fuser:
    def __init__(self, scenario: Scenario, start: Standing) -> None:
        self._scenario = scenario
        self._shape = len(scenario.agents), len(scenario.hypotheses)
        self._number, self._fused = start.round, start.fused
        self._priors, self._anchors = start.priors, start.anchors.copy()
        self._adopt(Policy())

    def restart(self, agents: Bools) -> None:
        """These agents begin a new life, which builds on the last fused belief."""
        self._priors = np.where(agents[:, None], self._fused, self._priors)
        self._anchors[agents] = self._number

    def fuse(
        self,
        time: int,
        spoke: Bools,
        evidence: Floats,
        truth: int,
        policy: Policy,
        dropped: dict[str, int],
    ) -> Round:
        """The next round. Under the symmetric protocol, evidence that is not spoken is kept."""
        if policy is not self._policy:
            self._adopt(policy)
        forgetting, symmetric = self._scenario.forgetting, self._scenario.protocol == "symmetric"
        spoke = spoke & self._allowed
        beliefs = normalise(adapt(self._priors, evidence, forgetting))
        said, heard = self._mask.apply(beliefs, spoke)
        self._fused = normalise(pool(self._fused, said, heard, self._weights, forgetting))
        self._number += 1
        record = Round.of(
            self._number,
            time,
            spoke=spoke,
            anchors=self._anchors,
            beliefs=beliefs,
            fused=self._fused,
            truth=truth,
            policy=policy,
            dropped=dropped,
        )
        self._priors = np.where(spoke[:, None], self._fused, beliefs) if symmetric else self._fused
        self._anchors[spoke if symmetric else slice(None)] = self._number
        return record

    def _adopt(self, policy: Policy) -> None:
        self._policy = policy
        self._mask = PinMask.of(policy.pins, *self._shape)
        self._weights = policy.weights_or(self._scenario.weights)
        self._allowed = ~np.isin(np.arange(self._shape[0]), policy.muted)
