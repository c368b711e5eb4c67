"""One pass over a log, feeding every measurement."""

from collections import Counter

import numpy as np

from fusion_core.rules import PinMask, decide, pool
from fusion_core.runlog import Block, RunLog
from fusion_core.scenario import Scenario
from impact_analysis.analysis.accuracy import Scoreboard
from impact_analysis.analysis.assumptions import Assumptions
from impact_analysis.analysis.comparison import Comparison
from impact_analysis.analysis.expectation import Expectation
from impact_analysis.analysis.impacts import ImpactMeter
from impact_analysis.analysis.replays import PinnedReplays
from impact_analysis.analysis.results import AgentResult, Analysis, Estimate
from impact_analysis.analysis.verdict import judge
from impact_analysis.evidence import with_evidence
from impact_analysis.recurrence import accumulate


def analyze(log: RunLog) -> Analysis:
    scenario = log.scenario
    agents, hypotheses = len(scenario.agents), len(scenario.hypotheses)
    expectation = Expectation(scenario, log.origin)
    comparison, assumptions = Comparison(expectation), Assumptions(expectation)
    replays, impact_meter = PinnedReplays(scenario), ImpactMeter(expectation)
    fleet_scores, alone_scores = Scoreboard(1, hypotheses), Scoreboard(agents, hypotheses)
    alone = np.zeros((1, agents, hypotheses))
    messages = Counter({"fused": 0, "late": 0, "duplicate": 0, "invalid": 0})
    rounds, error = 0, 0.0
    pinned: set[int] = set()

    for block, evidence in with_evidence(log.blocks(), scenario):
        rounds += len(block.numbers)
        error = max(error, replay_error(block, scenario))
        pinned.update(pin.agent for pin in block.pins)
        messages.update(block.dropped, fused=int(block.spoke.sum()))
        replayed = replays.advance(block, evidence)
        impact_meter.add(block, evidence, replayed)
        comparison.add(block, replayed[:, -1])
        assumptions.add(block, evidence)
        alone = accumulate(evidence, scenario.forgetting, alone[-1])
        alone_scores.add(decide(alone), block.truth)
        fleet_scores.add(decide(block.fused)[:, None], block.truth)

    verdict, explanation, findings = judge(expectation, comparison, assumptions, rounds)
    impacts = impact_meter.result()
    columns = zip(
        assumptions.participation().tolist(),
        map(
            Estimate,
            *np.array([impacts.measured, impacts.low, impacts.high, impacts.theory]).tolist(),
        ),
        impacts.share.tolist(),
        impacts.flipped.tolist(),
        impacts.accuracy_change.tolist(),
        alone_scores.accuracy().tolist(),
        alone_scores.balanced_accuracy().tolist(),
        strict=True,
    )
    return Analysis(
        run=str(log.folder),
        protocol=scenario.protocol,
        origin=log.origin,
        forgetting=scenario.forgetting,
        rounds=rounds,
        replay_error=error,
        verdict=verdict,
        explanation=explanation,
        findings=findings,
        pinned=[scenario.agents[agent].name for agent in sorted(pinned)],
        log_ratio=comparison.log_ratio(),
        growth=comparison.growth(),
        impact=comparison.impact(),
        accuracy=float(fleet_scores.accuracy()[0]),
        balanced_accuracy=float(fleet_scores.balanced_accuracy()[0]),
        messages=dict(messages),
        ranking=[scenario.agents[k].name for k in impacts.ranking(log.origin)],
        agents={
            agent.name: AgentResult(*row)
            for agent, row in zip(scenario.agents, columns, strict=True)
        },
    )


def replay_error(block: Block, scenario: Scenario) -> float:
    """The largest difference between a logged fused belief and the one that its uplinks give."""
    mask = PinMask.of(block.pins, *block.beliefs.shape[1:])
    beliefs, heard = mask.apply(block.beliefs, block.spoke)
    fused = pool(block.previous, beliefs, heard, scenario.weights, scenario.forgetting)
    return float(np.abs(fused - block.fused).max())
