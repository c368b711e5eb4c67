"""What was measured in a run or a recording, in plain words and small tables."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fleetfuse.cli.terminal import fitted, say, table
from fusion_core.errors import listing
from impact_analysis.wording import (
    agent_columns,
    agent_legend,
    comparison_rows,
    guarding,
    headline,
    message_counts,
    outcome,
    percent,
    theory_title,
)

if TYPE_CHECKING:
    from fleetfuse import Analysis, Fit

MOST_AGENTS = 20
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
    for sentence in (*guarding(analysis), *outcome(analysis)):
        say(sentence)
    counts = message_counts(analysis.messages)
    say(f"Messages: {counts}. Replay error: {analysis.replay_error:.2g}.")
    say(f"Log: {analysis.run}", wrap=False)


def _print_agents(analysis: Analysis) -> None:
    say()
    say("If one agent alone were pinned to the uniform belief, by replay of the log:")
    columns = agent_columns(analysis, analysis.ranking[:MOST_AGENTS])
    columns = fitted(columns, expendable=["share", "nats", "spoke"])
    table(list(columns), zip(*columns.values(), strict=True))
    mention_the_rest(len(analysis.agents))
    say()
    say(agent_legend(analysis, columns), style="dim")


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


def mention_the_rest(agents: int) -> None:
    if agents > MOST_AGENTS:
        say(f"The other {agents - MOST_AGENTS:,} agents are in the --json output.")
