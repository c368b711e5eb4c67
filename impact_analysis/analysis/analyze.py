"""One pass over a log, feeding every measurement."""

from dataclasses import dataclass, replace

import numpy as np

from fusion_core.rules import Policy
from impact_analysis.analysis.behaviour import Behaviour
from impact_analysis.analysis.comparison import Comparison
from impact_analysis.analysis.expectation import Expectation
from impact_analysis.analysis.impacts import ImpactMeter
from impact_analysis.analysis.independence import Independence
from impact_analysis.analysis.results import AgentResult, Analysis, Estimate
from impact_analysis.analysis.rulings import Rulings
from impact_analysis.analysis.steps import steps
from impact_analysis.analysis.tally import Tally
from impact_analysis.analysis.verdict import judge
from impact_analysis.theory.fleet import Fleet
from impact_analysis.theory.informativeness import agents_without_theory
from impact_analysis.view import View


@dataclass(frozen=True)
class Examination:
    """An analysis, with what a report needs to take the theory further."""

    analysis: Analysis
    expectation: Expectation
    state_rounds: dict[int, int]
    policy: Policy
    """The one that held in the most rounds, with whoever was set aside as muted."""


def examine(view: View) -> Examination:
    scenario, provenance = view.log.scenario, view.log.provenance
    fleet, hypotheses = _fleet_in(view), len(scenario.hypotheses)
    tally, independence = Tally(scenario), Independence(scenario)
    live = provenance.period is not None
    comparison, behaviour = Comparison(fleet, hypotheses, live=live), Behaviour(fleet, hypotheses)
    impact_meter, rulings = ImpactMeter(scenario, fleet, view.log.start), Rulings(scenario)
    for step in steps(view.blocks(), scenario, view.log.start):
        for meter in (tally, comparison, behaviour, independence, impact_meter, rulings):
            meter.add(step)
    rounds = tally.rounds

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
    notes = list(tally.live_notes(comparison)) if live else []
    notes += [] if live or view.is_partial else tally.unfinished_notes()
    analysis = Analysis(
        run=str(view.log.folder),
        protocol=scenario.protocol,
        origin=provenance.origin,
        counterfactual=provenance.counterfactual,
        notes=[*provenance.notes, *notes],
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
