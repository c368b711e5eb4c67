"""What each agent itself observed, recovered from the log with no model.

An uplink of round i builds on the fused belief of its anchor j, so e = ψ − β^(i−j) λ_j is the
agent's own evidence since then. It does not depend on any other agent.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from fusion_core.arrays import Bools, Floats, Ints
from fusion_core.runlog import Block, Standing
from fusion_core.scenario import Scenario


def with_evidence(
    blocks: Iterable[Block], scenario: Scenario, start: Standing
) -> Iterator[tuple[Block, Floats]]:
    """Each block with its evidence (rounds, agents, hypotheses).

    Evidence is a log-likelihood relative to the first hypothesis, and 0 where an agent was silent.
    """
    last_heard = start.priors.copy()
    for block in blocks:
        rounds = len(block.numbers)
        row, agent = block.spoke.nonzero()
        gap = block.gaps[row, agent]
        # An anchor older than this block is the last round that the agent spoke in.
        known = np.concatenate([block.previous, last_heard])
        anchor = known[np.where(gap <= row + 1, row + 1 - gap, rounds + agent)]
        own = block.beliefs[row, agent] - ((1 - scenario.forgetting) ** gap)[:, None] * anchor
        evidence = np.zeros(block.beliefs.shape)
        evidence[row, agent] = own - own[:, :1]
        yield block, evidence
        last = last_spoken(block.spoke)
        last_heard[last >= 0] = block.fused[last[last >= 0]]


def admitted(block: Block, evidence: Floats) -> Floats:
    """The same evidence after the guard: cut to its limit, and 0 for an agent set aside."""
    cut = block.altered.limits < np.inf
    if not (block.policy.aside or cut.any()):
        return evidence
    evidence, where = evidence * ~block.aside[:, None], block.altered.where(cut)
    floors = -block.altered.limits[cut, None]
    own = np.maximum(evidence[where] - evidence[where].max(axis=1, keepdims=True), floors)
    evidence[where] = own - own[:, :1]
    return evidence


def last_spoken(spoke: Bools) -> Ints:
    """For each agent, the last row of (rounds, agents) in which it spoke, or −1."""
    return np.where(spoke.any(axis=0), len(spoke) - 1 - spoke[::-1].argmax(axis=0), -1)
