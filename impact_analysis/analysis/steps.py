"""Everything that depends on the rounds before, worked out once for all the measurements."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from fusion_core.arrays import Floats, Ints
from fusion_core.rules import UNKNOWN, Policy, decide
from fusion_core.runlog import Block, Standing
from fusion_core.scenario import Scenario
from impact_analysis.analysis.replays import PinnedReplays
from impact_analysis.analysis.settling import PhaseClock
from impact_analysis.analysis.stepped import SteppedReplays
from impact_analysis.evidence import admitted, with_evidence_in_columns
from impact_analysis.recurrence import accumulate


@dataclass(frozen=True)
class Step:
    """Its arrays are laid out as by `Block.in_columns`."""

    block: Block
    uplinks: Ints  # (agents,): how many each sent
    heard: Ints  # the same, after the guard
    evidence: Floats  # (rounds, agents, hypotheses)
    admitted: Floats  # the same, after the guard
    replays: Floats  # (rounds, agents + 1, hypotheses): each agent pinned, and then nobody
    alone: Floats  # (rounds, agents, hypotheses): the belief from each agent's evidence only
    decisions: Ints  # (rounds,)
    states: Ints
    """The truth, or where it is not known the fleet's own decision with nobody pinned."""
    state_ages: Ints
    """Rounds since `states` changed, or anything in the policy but its pins."""
    regime_ages: Ints
    """Rounds since the truth or the policy changed."""
    spans: Floats
    """How far from uniform the fused belief was at that change."""


def replays_of(scenario: Scenario, start: Standing) -> PinnedReplays | SteppedReplays:
    linear = scenario.pooling == "geometric"
    return PinnedReplays(scenario, start) if linear else SteppedReplays(scenario, start)


def steps(blocks: Iterable[Block], scenario: Scenario, start: Standing) -> Iterator[Step]:
    """One for each block inside its window. Those before it are followed, but not handed on."""
    replays, state_clock, regime_clock = replays_of(scenario, start), PhaseClock(), PhaseClock()
    alone = np.zeros((1, len(scenario.agents), len(scenario.hypotheses)))
    policy, spans = Policy(), np.zeros(1)
    for block, evidence in with_evidence_in_columns(map(Block.in_columns, blocks), scenario, start):
        if block.side > 0:
            continue
        if block.policy != policy:
            regime_clock.restart()
            if replace(block.policy, pins=policy.pins) != policy:
                state_clock.restart()
            policy = block.policy
        passed = admitted(block, evidence)
        decisions, replayed = decide(block.fused), replays.advance(block, passed)
        states = np.where(block.truth == UNKNOWN, decide(replayed[:, -1]), block.truth)
        ages = regime_clock.ages(block.truth)
        onset = np.arange(len(ages)) + 1 - ages
        spans = np.where(onset >= 0, np.ptp(block.previous, axis=1)[onset.clip(0)], spans[-1])
        before, alone = alone[-1], np.zeros_like(evidence)
        alone[..., 1:] = accumulate(evidence[..., 1:], scenario.forgetting, before[:, 1:])
        uplinks = block.spoke.sum(axis=0)
        step = Step(
            block=block,
            uplinks=uplinks,
            heard=uplinks * ~block.aside,
            evidence=evidence,
            admitted=passed,
            replays=replayed,
            alone=alone,
            decisions=decisions,
            states=states,
            state_ages=state_clock.ages(states),
            regime_ages=ages,
            spans=spans,
        )
        if block.side == 0:
            yield step
