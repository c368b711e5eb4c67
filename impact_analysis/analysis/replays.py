"""What the fleet would have believed with each agent in turn pinned to uniform, and with no pin.

Keep each uplink's evidence e and its anchor j, and rebuild it on the replay's own fused belief:

    λ_i = β (1 − Σ π_k q_k) λ_(i−1) + Σ_k π_k q_k (e_k + β^(i−j_k) λ_(j_k))

Pinning m to uniform strikes its term out of the last sum. That makes one banded system for each
agent. They are laid end to end, and as many as fit the cache are solved in one call. Anchors from
before a chunk of rounds are already known, and go to the right-hand side.

The guard's rulings are held as logged. Where it rebuilt the fused belief, every replay goes on from
that belief.
"""

import numpy as np

from fusion_core.arrays import Bools, Floats, Ints
from fusion_core.runlog import Block, Standing
from fusion_core.scenario import Scenario
from impact_analysis.evidence import last_spoken
from impact_analysis.recurrence import powers, solve, summed

_WIDEST_BAND = 64  # after a longer silence, short chunks are cheaper than a wider band
_BAND_ENTRIES = 2**16  # in one call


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
            numbers, solved = block.numbers[chunk], beliefs[1:, :, chunk]
            pushes = evidence[chunk, :, 1:].T * weights[:, None]
            solved[:] = pushes.sum(axis=1, keepdims=True)
            solved[:, :-1] -= pushes
            self._solve(solved, numbers, gaps[chunk].T, weights)
            self._keep(numbers, block.spoke[chunk], solved)
        return beliefs.T

    def _solve(self, drive: Floats, numbers: Ints, gaps: Ints, weights: Floats) -> None:
        """In place, on drive (hypotheses − 1, agents + 1, rounds). Gaps are (agents, rounds)."""
        # Each agent has a term in each round. That of one who is absent is the last fused belief,
        # and no pin strikes it out.
        lags, rows = np.maximum(gaps, 1), np.arange(len(numbers))
        gains = weights[:, None] * powers(self._beta, lags)
        struck = gains * (gaps > 0)

        head = min(lags.max(), len(rows))
        old = agent, row = (lags[:, :head] > rows[:head]).nonzero()
        slot = self._kept_rounds.searchsorted(numbers[row] - lags[old])
        reach = summed(slot * head + row, gains[old], (len(self._kept_rounds), head))
        drive[..., :head] += self._kept @ reach
        drive[:, agent, row] -= struck[old] * self._kept[:, agent, slot]

        lags[old] = 0  # the diagonal, which the solver ignores
        width = lags.max() + 1
        places = rows * width - lags * (width - 1)
        _solve_each(summed(places, -gains, (len(rows), width)), places, struck, drive)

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


def _solve_each(shared: Floats, places: Ints, struck: Floats, drive: Floats) -> None:
    """In place. An agent's band is the shared one, with its own terms added at their places."""
    drive[:, -1] = solve(shared, drive[:, -1])
    together = min(max(1, _BAND_ENTRIES // shared.size), len(places))
    bands, offsets = np.tile(shared.ravel(), together), np.arange(together)[:, None] * shared.size
    for first in range(0, len(places), together):
        group = slice(first, min(first + together, len(places)))
        where, part = places[group] + offsets[: group.stop - first], drive[:, group]
        usual = bands.take(where)
        bands[where] = usual + struck[group]
        feedback = bands.reshape(-1, shared.shape[1])[: where.size]
        part[:] = solve(feedback, part.reshape(len(part), -1)).reshape(part.shape)
        bands[where] = usual
