"""Who may move, the search, and the figures before and after, which are the theory's own."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fusion_core.arrays import Bools, Floats
from fusion_core.errors import listing
from fusion_core.rules import PinMask
from impact_analysis.balance.problem import LEAST_UPLINKS, Problem
from impact_analysis.balance.results import AgentBalance, Balance, Figures
from impact_analysis.balance.search import Search
from impact_analysis.balance.simplex import LEAST_WEIGHT, Simplex
from impact_analysis.theory.exposure import Lies, strength_of
from impact_analysis.theory.impact import Impact, jain_index
from impact_analysis.theory.prediction import impact_of_each

_KEEP_SPEED = 0.1
_KEEP_SPEED_WITH_FORGETTING = 0.5  # there, a slower fleet also stays less sure for good
_STOPS = {
    "speed": "The search stopped at {:.0%} of the speed of learning; --keep-speed sets that limit.",
    "doubt": "The search stopped where the doubt would rise by more than the impact falls.",
    "lie": "The search stopped where a weaker lie than before would overturn the decision.",
}


def balance(
    problem: Problem, entries: Mapping[str, tuple[int, float]], keep_speed: float | None
) -> Balance:
    """`entries` gives each agent or group, in order, with its size and its weight as written."""
    if keep_speed is None:
        keep_speed = _KEEP_SPEED_WITH_FORGETTING if problem.fleet.forgetting else _KEEP_SPEED
    sizes, written = (np.array(column) for column in zip(*entries.values(), strict=True))
    groups, old = np.repeat(np.arange(len(sizes)), sizes), problem.fleet.weights

    def whole_groups(marked: Bools) -> Bools:
        return np.asarray(np.bincount(groups, ~marked)[groups] == 0)

    off = old == 0
    unheard = whole_groups(problem.unheard) & ~off
    blind = whole_groups(problem.blind) & ~off & ~unheard
    free = ~(off | unheard | blind)
    search, found = Search(problem, keep_speed), None
    # With forgetting, dropping the blind can raise the others' impacts. They then stay as they are.
    for held in [unheard, unheard | blind][: 1 + blind.any()]:
        if found is None and free.any():
            movers = np.unique(groups[free], return_inverse=True)[1]
            found = search.best(Simplex(old * held, free, movers))

    before, impacts_before = _figures(problem, old)
    new = old
    if found is not None:
        first = sizes.cumsum() - sizes
        exact = found[first] * (sizes @ written)
        # An error in a weight is magnified about −log C times in the impact.
        digits = 5 + int(math.log10(max(1.0, -_figures(problem, found)[0].log_largest_impact)))
        rounded = [float(f"{weight:.{digits}g}") for weight in exact]
        written = np.where(found[first] == old[first], written, rounded)
        new = written[groups] / (sizes @ written)
    after, impacts_after = _figures(problem, new)

    names = [agent.name for agent in problem.scenario.agents]
    seldom = f"spoke under {LEAST_UPLINKS} times" if problem.basis == "measured" else "never speak"
    remarks = {
        "Left at weight 0": off,
        f"Left as they were, since they {seldom}": unheard,
        "Given weight 0, since their observations say nothing": blind & (new == 0),
        "Left as they were, though their observations say nothing": blind & (new > 0),
        "Left with next to no weight": free & (new < old) & (new * free.sum() < 10 * LEAST_WEIGHT),
    }
    notes = [
        f"{remark}: {listing((names[k] for k in np.flatnonzero(marked)), most=5)}."
        for remark, marked in remarks.items()
        if marked.any()
    ]
    if found is None:
        notes.append("No better weights were found, so they stay as they were.")
    else:
        notes += [_STOPS[limit].format(keep_speed) for limit in search.limits_met(found)]
    rows = np.transpose([old, new, impacts_before, impacts_after]).tolist()
    return Balance(
        protocol=problem.scenario.protocol,
        forgetting=problem.fleet.forgetting,
        basis=problem.basis,
        changed=found is not None,
        before=before,
        after=after,
        notes=notes,
        weights=dict(zip(entries, written.tolist(), strict=True)),
        agents={name: AgentBalance(*row) for name, row in zip(names, rows, strict=True)},
    )


def _figures(problem: Problem, weights: Floats) -> tuple[Figures, Floats]:
    """With each agent's impact."""
    fleet, d = replace(problem.fleet, weights=weights), problem.informativeness
    nobody = PinMask.of((), len(weights), len(problem.scenario.hypotheses))
    impacts = impact_of_each(fleet, d, problem.shares, "silent")
    unpinned = np.array([[fleet.log_ratio(d[state], nobody, state)] for state in d])
    doubt = Impact.of(unpinned, np.array(list(d)), problem.shares[:, None])
    figures = Figures(
        largest_impact=float(np.abs(impacts.value).max()),
        log_largest_impact=float(impacts.log_size.max()),
        fairness=jain_index(impacts.shares()),
        speed=float(min(np.delete(fleet.growth(d[state], nobody), state).min() for state in d)),
        doubt=float(doubt.value[0]),
        weakest_lie=min(map(strength_of, Lies(problem.scenario, fleet, d).weakest())),
    )
    return figures, impacts.value
