"""Results in plain words and small tables."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from fleetfuse.cli.terminal import say, table
from fusion_core.errors import listing
from impact_analysis.wording import interval, number, percent, points

if TYPE_CHECKING:
    from fleetfuse import Analysis, Estimate, Fit, Prediction
    from fusion_core.rules import Protocol

_MOST_AGENTS = 20
_MOST_FINDINGS = 5
_COLOURS = {"agrees": "green", "disagrees": "red"}


def print_analysis(analysis: Analysis) -> None:
    pinned = f"{listing(analysis.pinned, most=3)} pinned" if analysis.pinned else "nobody pinned"
    say(
        f"{analysis.rounds:,} {analysis.origin} rounds, {len(analysis.agents):,} agents, "
        f"{analysis.protocol} protocol, forgetting {analysis.forgetting:g}, {pinned}"
    )
    rows = [
        *(
            _estimate_row(f"log-ratio against {name}", estimate)
            for name, estimate in analysis.log_ratio.items()
            if not math.isinf(estimate.theory)
        ),
        *(_estimate_row(f"growth a round against {n}", e) for n, e in analysis.growth.items()),
    ]
    if analysis.pinned and rows:
        rows.append(_estimate_row("impact of the pins", analysis.impact))
    if rows:
        table(["", "measured", "95% interval", "theory"], rows)
    say()
    style = f"bold {_COLOURS.get(analysis.verdict, 'yellow')}"
    say(f"Verdict: {analysis.verdict}. {analysis.explanation}", style=style)
    for finding in analysis.findings[:_MOST_FINDINGS]:
        say(f"- {finding.message}")
    if len(analysis.findings) > _MOST_FINDINGS:
        say(f"- {len(analysis.findings) - _MOST_FINDINGS} more are in the --json output.")
    if analysis.rounds:
        _print_agents(analysis)
    say()
    if not math.isnan(analysis.accuracy):
        say(
            f"The fleet was right in {percent(analysis.accuracy)} of the rounds "
            f"(balanced accuracy {percent(analysis.balanced_accuracy)})."
        )
    counts = ", ".join(f"{n:,} {kind.replace('_', ' ')}" for kind, n in analysis.messages.items())
    say(f"Messages: {counts}. Replay error: {analysis.replay_error:.2g}.")
    say(f"Log: {analysis.run}", wrap=False)


def _estimate_row(title: str, estimate: Estimate) -> list[str]:
    bounds = interval(estimate.low, estimate.high)
    return [title, number(estimate.measured), bounds, number(estimate.theory)]


def _print_agents(analysis: Analysis) -> None:
    say()
    say("If one agent alone were pinned to the uniform belief, by replay of the log:")
    titles = ["agent", "spoke", "impact", "95% interval", "theory", "flipped", "accuracy", "alone"]
    rows = [
        [
            name,
            percent(agent.participation),
            number(agent.impact.measured, 3),
            interval(agent.impact.low, agent.impact.high, 3),
            number(agent.impact.theory, 3),
            percent(agent.flipped),
            points(agent.accuracy_change),
            percent(agent.accuracy_alone),
        ]
        for name in analysis.ranking[:_MOST_AGENTS]
        for agent in [analysis.agents[name]]
    ]
    labelled = not math.isnan(analysis.accuracy)
    width = len(titles) if labelled else len(titles) - 2
    table(titles[:width], [row[:width] for row in rows])
    _mention_the_rest(len(analysis.agents))
    say()
    legend = "impact: belief in the truth that is lost; flipped: decisions that change"
    if labelled:
        legend += "; accuracy: its change in points; alone: the agent's accuracy by itself"
    say(legend, style="dim")


def print_theory(predictions: Mapping[Protocol, Prediction]) -> None:
    each = list(predictions.values())
    first = each[0]
    rows = [
        *(
            [f"log-ratio against {name}", *(number(p.log_ratio[name], 5) for p in each)]
            for name in first.log_ratio
        ),
        *(
            [f"growth a round against {n}", *(number(p.growth.get(n, math.nan), 5) for p in each)]
            for n in dict.fromkeys(name for p in each for name in p.growth)
        ),
        ["impact of the pins", *(number(p.impact) for p in each)],
    ]
    say("The steady state, under the scenario's own interventions:")
    table(["", *predictions], rows)

    say()
    say("Each agent's impact and share, if it alone were pinned to the uniform belief:")
    names = list(first.agents)
    if len(names) > _MOST_AGENTS:
        names = sorted(names, key=lambda name: -first.agents[name].share)[:_MOST_AGENTS]
    thresholds = next((p.agents for p in each if p.agents[names[0]].threshold), None)
    rows = [
        [
            name,
            *(
                f"{number(p.agents[name].impact, 3)} {percent(p.agents[name].share):>6}"
                for p in each
            ),
            *([number(min((thresholds[name].threshold or {}).values()))] if thresholds else []),
        ]
        for name in names
    ]
    rows.append(["fairness (Jain)", *(number(p.fairness, 3) for p in each)])
    table(["agent", *predictions, *(["eq. 17"] if thresholds else [])], rows)
    _mention_the_rest(len(first.agents))
    if thresholds:
        say()
        say(
            "eq. 17: the lie, as a log-ratio, past which the agent does more harm under the "
            'symmetric protocol than under the asymmetric one with idle = "uniform"',
            style="dim",
        )


def print_fit(fit: Fit) -> None:
    scenario = fit.scenario
    say(
        f"{sum(scenario['training_rows']):,} labelled rows, with the hypotheses "
        f"{listing(scenario['hypotheses'])}"
    )
    rows = [
        [a["name"], a["model"]["kind"], str(len(a["columns"])), f"{a['weight']:g}"]
        for a in scenario["agents"]
    ]
    table(["agent", "model", "columns", "weight"], rows)
    say()
    say(
        f"Forgetting {scenario['forgetting']:g}. "
        f"Accuracy on held-out training rows: {percent(fit.accuracy)}."
    )


def _mention_the_rest(agents: int) -> None:
    if agents > _MOST_AGENTS:
        say(f"The other {agents - _MOST_AGENTS:,} agents are in the --json output.")
