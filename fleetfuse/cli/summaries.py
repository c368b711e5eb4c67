"""Results in plain words and small tables."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from fleetfuse.cli.terminal import fitted, say, table
from fusion_core.errors import listing
from impact_analysis.wording import (
    agent_columns,
    agent_legend,
    comparison_rows,
    counted,
    headline,
    number,
    outcome,
    percent,
    theory_title,
)

if TYPE_CHECKING:
    from fleetfuse import Analysis, Fit, Prediction, Simulation
    from fusion_core.rules import Protocol

_MOST_AGENTS = 20
_MOST_FINDINGS = 5
_COLOURS = {"agrees": "green", "disagrees": "red"}


def print_analysis(analysis: Analysis) -> None:
    say(headline(analysis))
    for note in analysis.notes:
        say(note, style="bold")
    if rows := comparison_rows(analysis):
        table(["", "measured", "95% interval", theory_title(analysis)], rows)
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
    for sentence in outcome(analysis):
        say(sentence)
    counts = ", ".join(f"{n:,} {kind.replace('_', ' ')}" for kind, n in analysis.messages.items())
    say(f"Messages: {counts}. Replay error: {analysis.replay_error:.2g}.")
    say(f"Log: {analysis.run}", wrap=False)


def _print_agents(analysis: Analysis) -> None:
    say()
    say("If one agent alone were pinned to the uniform belief, by replay of the log:")
    columns = agent_columns(analysis, analysis.ranking[:_MOST_AGENTS])
    columns = fitted(columns, expendable=["share", "nats", "spoke"])
    table(list(columns), zip(*columns.values(), strict=True))
    _mention_the_rest(len(analysis.agents))
    say()
    say(agent_legend(analysis, columns), style="dim")


def print_simulations(simulations: Mapping[Protocol, Simulation]) -> None:
    first = next(iter(simulations.values()))
    say(f"{counted(first.trials, 'trial')} of {counted(first.rounds, 'round')}")
    for protocol, simulation in simulations.items():
        rows = [
            *comparison_rows(simulation),
            ["accuracy, second half", percent(simulation.accuracy)],
        ]
        table([protocol, "measured", "95% interval", "theory"], rows)
        if not simulation.settled:
            say("These trials are too short to settle, so the figures are from their last round.")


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
        f"Accuracy on held-out training rows: {percent(fit.accuracy)} "
        f"(balanced {percent(fit.balanced_accuracy)})."
    )


def _mention_the_rest(agents: int) -> None:
    if agents > _MOST_AGENTS:
        say(f"The other {agents - _MOST_AGENTS:,} agents are in the --json output.")
