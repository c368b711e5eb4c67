"""Agents and server in one: the update rules, applied to evidence that is already known."""

import numpy as np

from fusion_core.arrays import Bools, Floats
from fusion_core.fusing import Combiner
from fusion_core.rules import Policy, adapt, normalise
from fusion_core.runlog import Round, Standing
from fusion_core.scenario import Scenario


class Fuser:
    def __init__(self, scenario: Scenario, start: Standing) -> None:
        self._scenario = scenario
        self._shape = start.priors.shape
        self._server = Combiner(scenario, start)
        self._priors, self._anchors = start.priors, start.anchors.copy()
        self._adopt(Policy())

    def restart(self, agents: Bools) -> None:
        """These agents begin a new life, which builds on the last fused belief."""
        self._priors = np.where(agents[:, None], self._server.fused, self._priors)
        self._anchors[agents] = self._server.round

    def restart_server(self) -> None:
        self._server.restart(np.broadcast_to(self._server.fused, self._shape))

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
        record = self._server.fuse(
            time,
            spoke=spoke,
            anchors=self._anchors,
            beliefs=beliefs,
            truth=truth,
            policy=policy,
            dropped=dropped,
        )
        fused = self._server.fused
        self._priors = np.where(spoke[:, None], fused, beliefs) if symmetric else fused
        self._anchors[spoke if symmetric else slice(None)] = record.number
        return record

    def _adopt(self, policy: Policy) -> None:
        self._policy = policy
        self._allowed = ~np.isin(np.arange(self._shape[0]), policy.muted)
