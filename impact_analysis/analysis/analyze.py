"""One pass over a log, feeding every measurement."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fusion_core.pooling import POOLS
from fusion_core.rules import UNKNOWN, Policy, decide, normalise
from fusion_core.runlog import Block
from fusion_core.scenario import Scenario
from impact_analysis.analysis.accuracy import Scoreboard
from impact_analysis.analysis.behaviour import Behaviour
from impact_analysis.analysis.comparison import Comparison
from impact_analysis.analysis.expectation import Expectation
from impact_analysis.analysis.impacts import ImpactMeter
from impact_analysis.analysis.independence import Independence
from impact_analysis.analysis.results import AgentResult, Analysis, Estimate
from impact_analysis.analysis.rulings import Rulings
from impact_analysis.analysis.steps import Step, steps
from impact_analysis.analysis.verdict import judge
from impact_analysis.theory.fleet import Fleet
from impact_analysis.theory.informativeness import agents_without_theory
from impact_analysis.view import View
from impact_analysis.wording import counted

_NOTABLY_LATE = 0.1


@dataclass(frozen=True)
class Examination:
    """An analysis, with what a report needs to take the theory further."""

    analysis: Analysis
    expectation: Expectation
    state_rounds: dict[int, int]
    policy: Policy
    """The one that held in the most rounds, with whoever was set aside as muted."""


class _Tally:
    """The plain counts."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        agents, hypotheses = len(scenario.agents), len(scenario.hypotheses)
        self.first_round, self.replay_error = 0, 0.0
        self.policies: Counter[Policy] = Counter()
        self.periods: Counter[float | None] = Counter()
        self.messages = Counter({"fused": 0, "late": 0, "duplicate": 0, "invalid": 0})
        self.events: Counter[str] = Counter()
        self.uplinks, self.late = np.zeros(agents), np.zeros(agents, np.int64)
        self.labelled = self.changed = 0
        self.original = Scoreboard(1, hypotheses)
        self.fleet, self.alone = Scoreboard(1, hypotheses), Scoreboard(agents, hypotheses)

    def add(self, step: Step) -> None:
        block = step.block
        self.first_round = self.first_round or int(block.numbers[0])
        self.policies[block.policy.in_effect()] += len(block.numbers)
        self.periods[block.period] += len(block.numbers)
        self.replay_error = max(self.replay_error, replay_error(block, self._scenario))
        self.messages.update(block.dropped, fused=int(step.heard.sum()))
        if self._scenario.guard or block.policy.aside:
            self.messages["set_aside"] += int(step.uplinks[block.aside].sum())
        self.uplinks += step.uplinks
        self.late += block.late
        self.events += block.events
        self.labelled += int((block.truth != UNKNOWN).sum())
        if block.original is not None:
            self.changed += int((block.original != step.decisions).sum())
            self.original.add(block.original[:, None], block.truth)
        self.fleet.add(step.decisions[:, None], block.truth)
        self.alone.add(decide(step.alone), block.truth)


def examine(view: View) -> Examination:
    scenario, provenance = view.log.scenario, view.log.provenance
    fleet, hypotheses = _fleet_in(view), len(scenario.hypotheses)
    tally, independence = _Tally(scenario), Independence(scenario)
    live = provenance.period is not None
    comparison, behaviour = Comparison(fleet, hypotheses, live=live), Behaviour(fleet, hypotheses)
    impact_meter, rulings = ImpactMeter(scenario, fleet, view.log.start), Rulings(scenario)
    for step in steps(view.blocks(), scenario, view.log.start):
        for meter in (tally, comparison, behaviour, independence, impact_meter, rulings):
            meter.add(step)
    rounds = tally.policies.total()

    if agents_without_theory(scenario):
        measured = behaviour.participation(), behaviour.mean_evidence()
        expectation = Expectation.measured(scenario, provenance.origin, *measured)
    else:
        expectation = Expectation.stated(scenario, provenance.origin, fleet)
    verdict, explanation, findings = judge(expectation, comparison, behaviour, independence, rounds)
    impacts = impact_meter.result(expectation, 1 - rulings.rounds_aside / max(rounds, 1))
    estimates = np.array([impacts.measured, impacts.low, impacts.high, impacts.theory])
    columns = zip(
        (tally.uplinks / (rounds or np.nan)).tolist(),
        behaviour.informativeness(expectation),
        behaviour.informativeness_by_state(scenario.hypotheses),
        map(Estimate, *estimates.tolist()),
        impacts.share.tolist(),
        impacts.flipped.tolist(),
        impacts.accuracy_change.tolist(),
        tally.alone.accuracy().tolist(),
        tally.alone.balanced_accuracy().tolist(),
        tally.late.tolist(),
        (rulings.heard / (rounds or np.nan)).tolist(),
        (rulings.rounds_aside / (rounds or np.nan)).tolist(),
        rulings.limited.tolist(),
        strict=True,
    )
    names = [agent.name for agent in scenario.agents]
    pinned = {pin.agent for policy in tally.policies for pin in policy.pins}
    analysis = Analysis(
        run=str(view.log.folder),
        protocol=scenario.protocol,
        origin=provenance.origin,
        counterfactual=provenance.counterfactual,
        notes=[*provenance.notes, *(_live_notes(tally, comparison) if live else ())],
        forgetting=scenario.forgetting,
        pooling=scenario.pooling,
        guard=bool(scenario.guard or rulings.spells),
        period=max(tally.periods, key=tally.periods.__getitem__, default=provenance.period),
        first_round=tally.first_round,
        rounds=rounds,
        labelled_rounds=tally.labelled,
        replay_error=tally.replay_error,
        verdict=verdict,
        explanation=explanation,
        findings=findings,
        theory_basis=expectation.basis,
        pinned=[names[agent] for agent in sorted(pinned)],
        set_aside=rulings.spells,
        log_ratio=comparison.log_ratio(expectation),
        growth=comparison.growth(expectation),
        impact=comparison.impact(expectation),
        accuracy=float(tally.fleet.accuracy()[0]),
        balanced_accuracy=float(tally.fleet.balanced_accuracy()[0]),
        decisions_changed=tally.changed / rounds
        if provenance.counterfactual and rounds
        else np.nan,
        original_accuracy=float(tally.original.accuracy()[0]),
        messages=dict(tally.messages),
        events=dict(tally.events),
        ranking=[names[k] for k in impacts.ranking(provenance.origin)],
        agents={name: AgentResult(*row) for name, row in zip(names, columns, strict=True)},
    )
    usual = max(tally.policies, key=tally.policies.__getitem__, default=Policy())
    return Examination(analysis, expectation, impact_meter.state_rounds(), usual)


def _live_notes(tally: _Tally, comparison: Comparison) -> Iterator[str]:
    if len(tally.periods) > 1:
        each = (f"{counted(n, 'round')} of {period:g} s" for period, n in tally.periods.items())
        yield f"The server was started again at another period: {', '.join(each)}."
    pinned = sum(rounds for policy, rounds in tally.policies.items() if policy.pins)
    if 0 < pinned < tally.policies.total():
        covered = "those" if comparison.under_pins else "the other"
        scope = f" The log-ratios are of {covered} rounds." if comparison.has_truth else ""
        yield f"Pins held in {pinned:,} of the rounds.{scope}"
    late, fused = tally.messages["late"], tally.messages["fused"]
    if late > _NOTABLY_LATE * (late + fused):
        share = late / (late + fused)
        yield f"{share:.0%} of the uplinks missed their deadline; a longer --period would help."


def _fleet_in(view: View) -> Fleet:
    """In real time the network has a say in who is heard, so the log gives the participation."""
    fleet = Fleet.of(view.log.scenario, view.log.provenance.origin)
    if view.log.provenance.period is None:
        return fleet
    uplinks, chances = np.zeros((2, len(fleet.weights)))
    for block in replace(view, labels=None).blocks():
        if block.side == 0:
            uplinks += block.spoke.sum(axis=0)
            chances += len(block.numbers)
            chances[list(block.policy.muted)] -= len(block.numbers)
    return replace(fleet, participation=uplinks / np.maximum(chances, 1))


def replay_error(block: Block, scenario: Scenario) -> float:
    """The largest difference between a logged fused belief and the one that its uplinks give."""
    weights = block.policy.weights_or(scenario.weights)
    fused = normalise(POOLS[scenario.pooling](*block.pooled(), weights, scenario.forgetting))
    return float(np.abs(fused - block.fused).max())
