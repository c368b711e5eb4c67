"""The server's step: apply the pins, apply the guard, pool, and make the round's record.

A live server and a replay both take their rounds through it.
"""

from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from fusion_core.arrays import Bools, Floats, Ints, pack
from fusion_core.draws import BLOCK, noise_draws
from fusion_core.guard import Guard
from fusion_core.pooling import POOLS
from fusion_core.rules import PinMask, Policy, normalise
from fusion_core.runlog import Altered, Round, Standing
from fusion_core.scenario import Scenario


class Combiner:
    """It goes on from `start`. There the guard knows who is set aside, but not their past."""

    def __init__(self, scenario: Scenario, start: Standing) -> None:
        self._scenario, self._pool = scenario, POOLS[scenario.pooling]
        self._shape = len(scenario.agents), len(scenario.hypotheses)
        self.round, self.fused = start.round, start.fused
        """The last that was fused."""
        self._guard: Guard | None = None
        self._aside = start.policy.aside if scenario.guard else ()
        self.restart(start.priors)
        self._adopt(Policy())

    @property
    def aside(self) -> Bools:
        return self._guard.aside if self._guard else np.zeros(self._shape[0], bool)

    def restart(self, priors: Floats) -> None:
        """Forget what a server forgets when it stops."""
        if self._scenario.guard:
            self._guard = Guard(priors, self._scenario.forgetting, self._aside)

    def fuse(
        self,
        time: int,
        *,
        spoke: Bools,
        anchors: Ints,
        beliefs: Floats,
        truth: int,
        policy: Policy,
        dropped: dict[str, int],
    ) -> Round:
        """The next round. The record's policy says who is set aside, whatever `policy` says."""
        if policy is not self._given:
            self._adopt(policy)
        self.round += 1
        altered: dict[int, Altered] = {}
        said, heard = self._mask.apply(beliefs, spoke, self._shaken())
        for k in self._noisy:
            if spoke[k]:
                altered[k] = Altered(k, pack(said[k]))

        previous, rebuilt = self.fused, None
        if self._guard is not None:
            before = self._guard.aside
            ruling = self._guard.review(
                previous, said, heard, (self.round - anchors) * spoke, self._weights
            )
            # The order in memory is the order of the sums, which a log's reader must repeat.
            said = np.ascontiguousarray(ruling.beliefs)
            previous, heard = ruling.previous, ruling.heard
            rebuilt = pack(previous) if ruling.rebuilt else None
            for k in np.flatnonzero(ruling.rebased | (ruling.limits < np.inf)).tolist():
                said[k] = normalise(said[k])
                limit, rebased = float(ruling.limits[k]), bool(ruling.rebased[k])
                altered[k] = Altered(k, pack(said[k]), limit, rebased)
            if (before != self._guard.aside).any():
                self._aside = self._guard.docket()
                self._policy = replace(policy, aside=self._aside)

        forgetting = self._scenario.forgetting
        self.fused = normalise(self._pool(previous, said, heard, self._weights, forgetting))
        record = Round.of(
            self.round,
            time,
            spoke=spoke,
            anchors=anchors,
            beliefs=beliefs,
            fused=self.fused,
            truth=truth,
            policy=self._policy,
            dropped=dropped,
        )
        if altered or rebuilt:
            return replace(record, altered=tuple(altered.values()), rebuilt=rebuilt)
        return record

    def _shaken(self) -> Floats | None:
        if not self._noisy:
            return None
        block, offset = divmod(self.round - 1, BLOCK)
        return normalise(self._mask.shaken(self._noise(block)[offset]))

    def _adopt(self, policy: Policy) -> None:
        scenario = self._scenario
        self._given, self._policy = policy, replace(policy, aside=self._aside)
        self._mask: PinMask = PinMask.of(policy.pins, *self._shape)
        self._weights: Floats = policy.weights_or(scenario.weights)
        self._noisy: list[int] = np.flatnonzero(self._mask.noise).tolist()
        names = [scenario.agents[k].name for k in self._noisy]

        def noise(block: int) -> Floats:
            each = [noise_draws(scenario.seed, name, block, self._shape[1]) for name in names]
            return np.stack(each, axis=1)

        self._noise = lru_cache(maxsize=1)(noise)
