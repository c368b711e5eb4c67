"""What is predicted of a scenario, in plain words and small tables."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from fleetfuse.cli.summaries import MOST_AGENTS, mention_the_rest
from fleetfuse.cli.terminal import say, table
from impact_analysis.theory.exposure import strength_of
from impact_analysis.theory.phrases import coalition_sentence, lie_cell, wrong_states_sentence
from impact_analysis.wording import comparison_rows, counted, number, percent

if TYPE_CHECKING:
    from fleetfuse import Balance, Prediction, Simulation
    from fusion_core.rules import Protocol

_MOST_ASIDE = 6
_BASES = {
    "models": "by the models",
    "training": "by the training rows",
    "measured": "by the measured participation and informativeness",
}


def print_simulations(simulations: Mapping[Protocol, Simulation]) -> None:
    first = next(iter(simulations.values()))
    say(f"{counted(first.trials, 'trial')} of {counted(first.rounds, 'round')}")
    for protocol, simulation in simulations.items():
        rows = [
            *comparison_rows(simulation),
            ["accuracy, second half", percent(simulation.accuracy)],
        ]
        table([protocol, "measured", "95% interval", "theory"], rows)
        if simulation.aside:
            shares = sorted(simulation.aside.items(), key=lambda item: -item[1])
            named = [f"{name} {percent(share)}" for name, share in shares[:_MOST_ASIDE]]
            more = f", and {rest:,} more" if (rest := len(shares) - len(named)) else ""
            say(f"Rounds set aside: {', '.join(named)}{more}.")
        if simulation.settled is False:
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
    ]
    if any(p.impact for p in each):
        rows.append(["impact of the pins", *(number(p.impact) for p in each)])
    say("The steady state, under the scenario's own interventions:")
    table(["", *predictions], rows)

    say()
    say("Each agent's impact and share, if it alone were pinned to the uniform belief:")
    names = list(first.agents)
    if len(names) > MOST_AGENTS:
        names = sorted(names, key=lambda name: -first.agents[name].share)[:MOST_AGENTS]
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
    mention_the_rest(len(first.agents))
    if thresholds:
        say()
        say(
            "eq. 17: the lie, as a log-ratio, past which the agent does more harm under the "
            'symmetric protocol than under the asymmetric one with idle = "uniform"',
            style="dim",
        )
    _print_exposure(predictions)


def _print_exposure(predictions: Mapping[Protocol, Prediction]) -> None:
    each = list(predictions.values())
    names = list(each[0].agents)
    if len(names) > MOST_AGENTS:
        names.sort(key=lambda name: strength_of(each[0].agents[name].weakest_lie))
    if any(prediction.exposure.coalition for prediction in each):
        say()
        say("The weakest lie, in nats, with which one agent alone overturns the decision:")
        lies = {n: [p.agents[n].weakest_lie for p in each] for n in names[:MOST_AGENTS]}
        named = len({(a.truth, a.towards) for row in lies.values() for a in row if a}) > 1
        rows = [[name, *(lie_cell(a, named=named) for a in row)] for name, row in lies.items()]
        table(["agent", *predictions], rows)
        mention_the_rest(len(names))
        if named:
            say("a → b: while a is true, a lie for b", style="dim")
        say()
        strength = each[0].exposure.strength
        nats = "1 nat" if strength == 1 else f"{strength:g} nats"
        say(f"The fewest agents that do so together, at {nats}:")
        for protocol, prediction in predictions.items():
            if coalition := prediction.exposure.coalition:
                say(f"- {protocol}: {coalition_sentence(coalition)}")
    for sentence in dict.fromkeys(wrong_states_sentence(p.exposure) for p in each):
        if sentence:
            say()
            say(sentence)


def print_balance(balance: Balance) -> None:
    say(
        f"{counted(len(balance.agents), 'agent')}, {balance.protocol} protocol, "
        f"forgetting {balance.forgetting:g}, {_BASES[balance.basis]}"
    )
    both = balance.before, balance.after
    rows = [
        ["largest impact", *(_from_log(f.log_largest_impact) for f in both)],
        ["fairness (Jain)", *(number(f.fairness, 3) for f in both)],
        ["speed of learning, nats a round", *(number(f.speed, 3) for f in both)],
        ["weakest lie that overturns, nats", *(number(f.weakest_lie, 3) for f in both)],
    ]
    if balance.forgetting:
        rows.append(["doubt with nobody pinned", *(number(f.doubt, 3) for f in both)])
    table(["", "before", "after"], rows)

    agents = list(balance.agents.items())
    if len(agents) > MOST_AGENTS:
        agents.sort(key=lambda entry: -abs(entry[1].weight_after - entry[1].weight_before))
    rows = [
        [name, *(number(v, 3) for v in (a.weight_before, a.weight_after))]
        + [number(v, 3) for v in (a.impact_before, a.impact_after)]
        for name, a in agents[:MOST_AGENTS]
    ]
    table(["agent", "weight before", "after", "impact before", "after"], rows)
    mention_the_rest(len(agents))
    say()
    if balance.changed and balance.before.speed > 0:
        change = balance.after.speed / balance.before.speed - 1
        say(f"The fleet learns {abs(change):.0%} {'faster' if change > 0 else 'more slowly'}.")
    for note in balance.notes:
        say(note)


def _from_log(log: float) -> str:
    """A number that may be too small for a float."""
    if log > -700 or math.isinf(log):
        return number(math.exp(log), 3)
    exponent, rest = divmod(log / math.log(10), 1)
    return f"{10**rest:.2g}e{exponent:.0f}"
