"""What each agent itself observed, recovered from the log with no model.

An uplink of round i builds on the fused belief of its anchor j, so e = ψ − β^(i−j) λ_j is the
agent's own evidence since then. It does not depend on any other agent.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from fusion_core.arrays import Bools, Floats, Ints
from fusion_core.runlog import Block, Standing
from fusion_core.scenario import Scenario
from impact_analysis.recurrence import powers


def with_evidence(
    blocks: Iterable[Block], scenario: Scenario, start: Standing
) -> Iterator[tuple[Block, Floats]]:
    """Each block with its evidence (rounds, agents, hypotheses).

    Evidence is a log-likelihood relative to the first hypothesis, and 0 where an agent was silent.
    """
    for block, evidence in with_evidence_in_columns(blocks, scenario, start):
        yield block, np.ascontiguousarray(evidence)


def with_evidence_in_columns(
    blocks: Iterable[Block], scenario: Scenario, start: Standing
) -> Iterator[tuple[Block, Floats]]:
    """The same, with the evidence laid out as by `Block.in_columns`."""
    last_heard = start.priors.copy()
    for block in blocks:
        # An anchor older than this block is the last round that the agent spoke in.
        known = np.concatenate([last_heard, block.previous]).T
        agents = np.arange(len(last_heard))[:, None]
        row = block.anchors.T - (block.numbers[0] - 1)
        own = known.take(np.where(row < 0, agents, row + len(agents)), axis=1)
        own *= powers(1 - scenario.forgetting, block.gaps.T)
        np.subtract(block.beliefs.T, own, out=own)
        own[1:] -= own[0]
        own[0] = 0
        own[1:] *= block.spoke.T
        yield block, own.T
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
