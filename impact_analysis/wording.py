"""Results as people read them, in the terminal and in reports."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from fusion_core.errors import listing, quote

if TYPE_CHECKING:
    from impact_analysis.analysis import AgentResult, Analysis, Spell
    from impact_analysis.simulation import Simulation

_REASONS = {
    "deaf": "its belief did not follow the fused belief",
    "erratic": "its evidence kept refuting itself",
    "contradicting": "it kept contradicting its peers",
}
_MOST_NAMED = 5


def number(value: float, digits: int = 4) -> str:
    if math.isnan(value):
        return "-"
    if math.isinf(value):
        return "unbounded"
    if abs(value) >= 10 ** (digits - 1) and abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}" if abs(value) >= 1e-4 else f"{value + 0:.2g}"


def percent(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:z.1%}"


def points(change: float) -> str:
    """A change of a share, in percentage points."""
    return "-" if math.isnan(change) else f"{round(100 * change, 1) + 0:+.1f}"


def interval(low: float, high: float, digits: int = 4) -> str:
    return "-" if math.isnan(low) else f"{number(low, digits)} to {number(high, digits)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def message_counts(messages: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in messages.items())


def headline(analysis: Analysis) -> str:
    """What kind of run this is."""
    rounds = counted(analysis.rounds, f"{analysis.origin} round")
    rounds += f" of {analysis.period:g} s" if analysis.period else ""
    start = f" from round {analysis.first_round:,}" if analysis.first_round > 1 else ""
    pinned = listing(analysis.pinned, most=3) or "nobody"
    rules = "" if analysis.pooling == "geometric" else f", {analysis.pooling} pooling"
    rules += ", guard on" if analysis.guard else ""
    return (
        f"{rounds}{start}, {counted(len(analysis.agents), 'agent')}, {analysis.protocol} protocol, "
        f"forgetting {analysis.forgetting:g}{rules}, {pinned} pinned"
    )


def outcome(analysis: Analysis) -> list[str]:
    """How the decisions went, in a sentence or two."""
    sentences = []
    if not math.isnan(analysis.decisions_changed):
        before = f", which was right in {percent(analysis.original_accuracy)}"
        sentences.append(
            f"{percent(analysis.decisions_changed)} of the decisions differ from those of the "
            f"original run{before if analysis.labelled_rounds else ''}."
        )
    if analysis.labelled_rounds:
        rounds = "rounds"
        if analysis.labelled_rounds < analysis.rounds:
            rounds = counted(analysis.labelled_rounds, "labelled round")
        sentences.append(
            f"The fleet was right in {percent(analysis.accuracy)} of the {rounds} "
            f"(balanced accuracy {percent(analysis.balanced_accuracy)})."
        )
    return sentences


def guarding(analysis: Analysis) -> list[str]:
    """What the guard did, with a sentence for each of the agents that it set aside the longest."""
    if not analysis.guard:
        return []
    spells = defaultdict(list)
    for spell in analysis.set_aside:
        spells[spell.agent].append(spell)
    names = sorted(spells, key=lambda name: -analysis.agents[name].aside)
    sentences = [] if names else ["The guard set nobody aside."]
    for name in names[:_MOST_NAMED]:
        first, last = spells[name][0], spells[name][-1]
        times = f" {len(spells[name]):,} times, first" if len(spells[name]) > 1 else ""
        end = "it still is" if last.last_round is None else f"last in round {last.last_round:,}"
        sentences.append(
            f"The guard set {quote(name)} aside{times} in round {first.first_round:,}, because "
            f"{_REASONS[first.reason]}. It was aside in {percent(analysis.agents[name].aside)} of "
            f"the rounds, {'and ' * (last.last_round is None)}{end}."
        )
    if rest := names[_MOST_NAMED:]:
        sentences.append(f"It also set aside {listing(rest, most=5)}.")
    if limited := {name: a.limited for name, a in analysis.agents.items() if a.limited}:
        uplinks = counted(sum(limited.values()), "uplink")
        sentences.append(f"It limited the evidence of {uplinks}, from {listing(limited, most=3)}.")
    return sentences


def spell_rows(spells: Iterable[Spell]) -> list[list[str]]:
    return [
        [
            spell.agent,
            f"{spell.first_round:,}",
            f"{spell.last_round:,}" if spell.last_round else "the end",
            _REASONS[spell.reason],
        ]
        for spell in spells
    ]


def comparison_rows(result: Analysis | Simulation) -> list[list[str]]:
    """Title, measured value, interval and theory, for each figure of the fleet as a whole."""
    steady = {h: e for h, e in result.log_ratio.items() if not math.isinf(e.theory)}
    titled = {f"log-ratio against {name}": estimate for name, estimate in steady.items()}
    titled |= {f"growth a round against {name}": e for name, e in result.growth.items()}
    if steady and (abs(result.impact.theory) > 0 or abs(result.impact.measured) > 0):
        titled["impact of the pins"] = result.impact
    return [
        [title, number(e.measured), interval(e.low, e.high), number(e.theory)]
        for title, e in titled.items()
        if not (math.isnan(e.measured) and math.isnan(e.theory))
    ]


def theory_title(analysis: Analysis) -> str:
    return "closed form*" if analysis.theory_basis == "measured" else "theory"


def agent_columns(analysis: Analysis, names: Sequence[str]) -> dict[str, list[str]]:
    """The table of agents, by column. The last two are there only if the run has a truth."""
    agents = [analysis.agents[name] for name in names]
    columns = {
        "agent": list(names),
        "spoke": [percent(agent.participation) for agent in agents],
        **({"aside": [percent(agent.aside) for agent in agents]} if analysis.set_aside else {}),
        "nats": [number(mean_informativeness(agent), 2) for agent in agents],
        "impact": [number(agent.impact.measured, 3) for agent in agents],
        "95% interval": [interval(agent.impact.low, agent.impact.high, 3) for agent in agents],
        theory_title(analysis): [number(agent.impact.theory, 3) for agent in agents],
        "share": [percent(agent.share) for agent in agents],
        "flipped": [percent(agent.flipped) for agent in agents],
    }
    if analysis.pooling != "geometric":
        del columns[theory_title(analysis)]
    if not math.isnan(analysis.accuracy):
        columns["accuracy"] = [points(agent.accuracy_change) for agent in agents]
        columns["alone"] = [percent(agent.accuracy_alone) for agent in agents]
    return columns


def agent_legend(analysis: Analysis, titles: Iterable[str]) -> str:
    truth = "the decided state" if math.isnan(analysis.accuracy) else "the truth"
    meanings = {
        "aside": "rounds in which the guard left it out, as the replays do",
        "nats": f"mean evidence for {truth} in one observation",
        "impact": f"belief in {truth} that is lost",
        "closed form*": "at the measured informativeness and participation",
        "flipped": "decisions that change",
        "accuracy": "its change, in points",
        "alone": "the agent's accuracy by itself",
    }
    return "; ".join(f"{title}: {meanings[title]}" for title in titles if title in meanings)


def mean_informativeness(agent: AgentResult) -> float:
    values = [estimate.measured for estimate in agent.informativeness.values()]
    return sum(values) / len(values) if values else math.nan
