"""What the fleet would have believed with each agent in turn pinned to uniform, and with no pin.

Keep each uplink's evidence e and its anchor j, and rebuild it on the replay's own fused belief:

    λ_i = β (1 − Σ π_k q_k) λ_(i−1) + Σ_k π_k q_k (e_k + β^(i−j_k) λ_(j_k))

Pinning m to uniform strikes its term out of the last sum. That makes one banded system for each
agent, and they are laid end to end and solved in one call. Anchors from before a chunk of rounds
are already known, and go to the right-hand side.

The guard's rulings are held as logged. Where it rebuilt the fused belief, every replay goes on from
that belief.
"""

import numpy as np

from fusion_core.arrays import Bools, Floats, Ints
from fusion_core.runlog import Block, Standing
from fusion_core.scenario import Scenario
from impact_analysis.evidence import last_spoken
from impact_analysis.recurrence import solve

_WIDEST_BAND = 64  # after a longer silence, short chunks are cheaper than a wider band


class PinnedReplays:
    def __init__(self, scenario: Scenario, start: Standing) -> None:
        self._weights = scenario.weights
        self._beta = 1 - scenario.forgetting
        self._symmetric = scenario.protocol == "symmetric"
        self._last_spoken = start.anchors.copy()
        # The rounds that a later uplink may have as its anchor, and each replay's belief in them.
        self._kept_rounds, first = np.unique([start.round, *start.anchors], return_index=True)
        known = np.vstack([start.fused, start.priors])[first].T
        self._kept = np.repeat((known[1:] - known[0])[:, None], len(scenario.agents) + 1, axis=1)

    def advance(self, block: Block, evidence: Floats) -> Floats:
        """Log-beliefs (rounds, agents + 1, hypotheses), up to a constant; the last has no pin."""
        rounds, agents, hypotheses = evidence.shape
        gaps, weights = block.heard_gaps, block.policy.weights_or(self._weights)
        if block.rebuilt is not None:
            self._kept[..., -1] = (block.rebuilt[1:] - block.rebuilt[0])[:, None]
        length = rounds if gaps.max() <= _WIDEST_BAND else _WIDEST_BAND
        beliefs = np.zeros((hypotheses, agents + 1, rounds))
        for start in range(0, rounds, length):
            chunk = slice(start, start + length)
            solved = self._solve(block.numbers[chunk], gaps[chunk], evidence[chunk], weights)
            self._keep(block.numbers[chunk], block.spoke[chunk], solved)
            beliefs[1:, :, chunk] = solved
        return beliefs.T

    def _solve(self, numbers: Ints, gaps: Ints, evidence: Floats, weights: Floats) -> Floats:
        rounds, agents = gaps.shape
        pushes = (evidence[..., 1:] * weights[:, None]).T
        drive = np.repeat(pushes.sum(axis=1, keepdims=True), agents + 1, axis=1)
        drive[:, :agents] -= pushes

        # One term for each uplink, then one a round for the absent, which belongs to no agent.
        row, agent = gaps.nonzero()
        gap = gaps[row, agent]
        gain = weights[agent] * self._beta**gap
        absent = self._beta * ((gaps == 0) @ weights)
        row, gain = np.concatenate([row, np.arange(rounds)]), np.concatenate([gain, absent])
        gap = np.concatenate([gap, np.ones(rounds, np.int64)])
        agent = np.concatenate([agent, np.full(rounds, -1)])

        old = gap > row
        slot = self._kept_rounds.searchsorted(numbers[row[old]] - gap[old])
        reach = _summed(slot, row[old], gain[old], (len(self._kept_rounds), rounds))
        drive += self._kept @ reach
        own = old & (agent >= 0)
        drive[:, agent[own], row[own]] -= gain[own] * self._kept[:, agent[own], slot[own[old]]]

        new = ~old
        width = gap[new].max(initial=0) + 1
        shared = _summed(row[new] - gap[new], gap[new], -gain[new], (rounds, width))
        feedback = np.repeat(shared[None], agents + 1, axis=0)
        own = new & (agent >= 0)
        feedback[agent[own], row[own] - gap[own], gap[own]] += gain[own]
        solved = solve(feedback.reshape(-1, width), drive.reshape(len(drive), -1))
        return solved.reshape(drive.shape)

    def _keep(self, numbers: Ints, spoke: Bools, solved: Floats) -> None:
        needed = numbers[-1:]
        if self._symmetric:
            last = last_spoken(spoke)
            self._last_spoken[last >= 0] = numbers[last[last >= 0]]
            needed = np.union1d(self._last_spoken, needed)
        older = needed < numbers[0]
        kept = self._kept[..., self._kept_rounds.searchsorted(needed[older])]
        self._kept = np.concatenate([kept, solved[..., needed[~older] - numbers[0]]], axis=-1)
        self._kept_rounds = needed


def _summed(rows: Ints, columns: Ints, values: Floats, shape: tuple[int, int]) -> Floats:
    """A dense matrix from entries, of which several may fall on one place."""
    flat = np.bincount(rows * shape[1] + columns, values, minlength=shape[0] * shape[1])
    return flat.astype(float, copy=False).reshape(shape)
