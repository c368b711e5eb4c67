"""The findings of a run, in plain words."""

import math
from collections import Counter

from fusion_core.errors import listing, quote
from impact_analysis.analysis import Analysis
from impact_analysis.wording import (
    guarding,
    interval,
    mean_informativeness,
    number,
    outcome,
    percent,
)

_HELPFUL = 0.005  # a gain in accuracy worth a mention
_CLEAR_NATS = 0.1


def findings(analysis: Analysis) -> list[str]:
    influence = [part(analysis) for part in (_strongest, _concentration, _pins)]
    rest = [part(analysis) for part in (_accuracy, _confusion, _misleading, _harmful)]
    decisions = outcome(analysis)
    # What a replay changed is the answer that it was made for, so that comes first.
    lead = [*decisions, *influence] if analysis.counterfactual else [*influence, *decisions]
    return [sentence for sentence in (*guarding(analysis), *lead, *rest) if sentence]


def _strongest(analysis: Analysis) -> str | None:
    name = analysis.ranking[0]
    agent, effects = analysis.agents[name], []
    if agent.flipped > 0:
        effects.append(f"{percent(agent.flipped)} of the decisions would have changed")
    if abs(agent.impact.measured) >= 1e-4:
        state = "the decided state" if math.isnan(analysis.accuracy) else "the truth"
        bounds = interval(agent.impact.low, agent.impact.high, 3)
        size = number(abs(agent.impact.measured), 3)
        effects.append(
            f"the fleet's belief in {state} would have been {size} "
            f"{'lower' if agent.impact.measured > 0 else 'higher'}"
            + ("" if math.isnan(agent.impact.low) else f" (95% interval of the impact: {bounds})")
        )
    if analysis.origin == "emulated":
        effects.reverse()
    if agent.flipped < 0.001 and agent.impact.measured < 1e-4:
        return "No one agent sways the decision: pinning any to uniform changes next to nothing."
    if not effects:
        return "The run is too short to tell how much each agent sways the decision."
    aside = "Without the run's own pins, " if analysis.pinned else ""
    unseen = " unnoticed by the guard," if analysis.guard else ""
    return (
        f"{aside}{quote(name)} sways the decision most. Had it been pinned to the uniform belief,"
        f"{unseen} {', and '.join(effects)}."
    )


def _concentration(analysis: Analysis) -> str | None:
    shares = [analysis.agents[name].share for name in analysis.ranking]
    telling = analysis.agents[analysis.ranking[0]].impact.measured >= 1e-4
    if analysis.origin != "emulated" or len(shares) < 5 or not telling or math.isnan(shares[0]):
        return None
    return (
        f"The three strongest of the {len(shares):,} agents, {listing(analysis.ranking[:3])}, "
        f"hold {percent(sum(shares[:3]))} of the impact."
    )


def _pins(analysis: Analysis) -> str | None:
    if not analysis.pinned or math.isnan(analysis.impact.measured):
        return None
    theory = analysis.impact.theory
    if analysis.impact.measured == 0 and all(analysis.agents[n].aside for n in analysis.pinned):
        return f"The guard left the pin on {listing(analysis.pinned, most=3)} no lasting impact."
    return (
        f"The run had {listing(analysis.pinned, most=3)} pinned, with an impact of "
        f"{number(analysis.impact.measured, 3)}."
        + ("" if math.isnan(theory) else f" The theory gives {number(theory, 3)}.")
    )


def _accuracy(analysis: Analysis) -> str:
    if math.isnan(analysis.accuracy):
        decision = "decision with nobody pinned" if analysis.pinned else "own decision"
        return f"The run has no labels, so the fleet's {decision} stands in for the truth."
    name = max(analysis.agents, key=lambda name: analysis.agents[name].accuracy_alone)
    accuracy = percent(analysis.agents[name].accuracy_alone)
    return f"The best agent alone, {quote(name)}, would have been right in {accuracy}."


def _confusion(analysis: Analysis) -> str | None:
    """The pair of states that the most agents get the wrong way round."""
    mistakes = Counter(
        (truth, wrong)
        for agent in analysis.agents.values()
        for truth, against in agent.informativeness_by_state.items()
        for wrong, nats in against.items()
        if nats < -_CLEAR_NATS
    )
    for (truth, wrong), count in mistakes.most_common(1):
        if 2 * count > len(analysis.agents) and not math.isnan(analysis.accuracy):
            return (
                f"When the truth was {quote(truth)}, {count:,} of the {len(analysis.agents):,} "
                f"agents favoured {quote(wrong)} on average."
            )
    return None


def _misleading(analysis: Analysis) -> str | None:
    names = [
        name
        for name, agent in analysis.agents.items()
        if mean_informativeness(agent) < 0
        and any(e.high < 0 for e in agent.informativeness.values())
    ]
    if not names:
        return None
    return f"On average, the evidence of {listing(names, most=5)} points away from the truth."


def _harmful(analysis: Analysis) -> str | None:
    gains = {
        n: a.accuracy_change for n, a in analysis.agents.items() if a.accuracy_change >= _HELPFUL
    }
    if not gains or analysis.pinned:
        return None
    name, gain = max(gains.items(), key=lambda item: item[1])
    return f"With {quote(name)} pinned, accuracy would have been {100 * gain:.1f} points higher."
