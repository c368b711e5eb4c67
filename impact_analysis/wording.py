"""Results as people read them, in the terminal and in reports."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from fusion_core.errors import listing

if TYPE_CHECKING:
    from impact_analysis.analysis import AgentResult, Analysis
    from impact_analysis.simulation import Simulation


def number(value: float, digits: int = 4) -> str:
    if math.isnan(value):
        return "-"
    if math.isinf(value):
        return "unbounded"
    if abs(value) >= 10 ** (digits - 1) and abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}" if abs(value) >= 1e-4 else f"{value + 0:.2g}"


def percent(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.1%}"


def points(change: float) -> str:
    """A change of a share, in percentage points."""
    return "-" if math.isnan(change) else f"{round(100 * change, 1) + 0:+.1f}"


def interval(low: float, high: float, digits: int = 4) -> str:
    return "-" if math.isnan(low) else f"{number(low, digits)} to {number(high, digits)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def headline(analysis: Analysis) -> str:
    """What kind of run this is."""
    rounds = counted(analysis.rounds, f"{analysis.origin} round")
    rounds += f" of {analysis.period:g} s" if analysis.period else ""
    start = f" from round {analysis.first_round:,}" if analysis.first_round > 1 else ""
    pinned = listing(analysis.pinned, most=3) or "nobody"
    return (
        f"{rounds}{start}, {counted(len(analysis.agents), 'agent')}, {analysis.protocol} protocol, "
        f"forgetting {analysis.forgetting:g}, {pinned} pinned"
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


def comparison_rows(result: Analysis | Simulation) -> list[list[str]]:
    """Title, measured value, interval and theory, for each figure of the fleet as a whole."""
    steady = {h: e for h, e in result.log_ratio.items() if not math.isinf(e.theory)}
    titled = {f"log-ratio against {name}": estimate for name, estimate in steady.items()}
    titled |= {f"growth a round against {name}": e for name, e in result.growth.items()}
    if steady and result.impact.theory:
        titled["impact of the pins"] = result.impact
    return [
        [title, number(e.measured), interval(e.low, e.high), number(e.theory)]
        for title, e in titled.items()
    ]


def theory_title(analysis: Analysis) -> str:
    return "closed form*" if analysis.theory_basis == "measured" else "theory"


def agent_columns(analysis: Analysis, names: Sequence[str]) -> dict[str, list[str]]:
    """The table of agents, by column. The last two are there only if the run has a truth."""
    agents = [analysis.agents[name] for name in names]
    columns = {
        "agent": list(names),
        "spoke": [percent(agent.participation) for agent in agents],
        "nats": [number(mean_informativeness(agent), 2) for agent in agents],
        "impact": [number(agent.impact.measured, 3) for agent in agents],
        "95% interval": [interval(agent.impact.low, agent.impact.high, 3) for agent in agents],
        theory_title(analysis): [number(agent.impact.theory, 3) for agent in agents],
        "share": [percent(agent.share) for agent in agents],
        "flipped": [percent(agent.flipped) for agent in agents],
    }
    if not math.isnan(analysis.accuracy):
        columns["accuracy"] = [points(agent.accuracy_change) for agent in agents]
        columns["alone"] = [percent(agent.accuracy_alone) for agent in agents]
    return columns


def agent_legend(analysis: Analysis, titles: Iterable[str]) -> str:
    truth = "the decided state" if math.isnan(analysis.accuracy) else "the truth"
    meanings = {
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
