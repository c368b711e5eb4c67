"""Who may move, the search, and the figures before and after, which are the theory's own."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fusion_core.arrays import Bools, Floats, Ints
from fusion_core.errors import listing
from fusion_core.rules import PinMask
from impact_analysis.balance.problem import LEAST_UPLINKS, Problem
from impact_analysis.balance.results import AgentBalance, Balance, Figures
from impact_analysis.balance.search import Search
from impact_analysis.balance.simplex import LEAST_WEIGHT, Simplex
from impact_analysis.theory.exposure import Lies
from impact_analysis.theory.impact import Impact, jain_index
from impact_analysis.theory.phrases import wrong_states_sentence
from impact_analysis.theory.prediction import impact_of_each

_KEEP_SPEED = 0.1
_KEEP_SPEED_WITH_FORGETTING = 0.5  # there, a slower fleet also stays less sure for good
_STOPS = {
    "speed": "The search stopped at {:.0%} of the speed of learning; --keep-speed sets that limit.",
    "doubt": "The search stopped where the doubt would rise by more than the impact falls.",
    "lie": "The search stopped where a weaker lie than before would overturn the decision.",
}
_ON_REAL_DATA = (
    "On real data a smaller impact need not mean fewer flipped decisions. Try the weights on a "
    "recording before you deploy them."
)


@dataclass(frozen=True)
class _Roles:
    """Arrays (agents,). Each agent has one role, and a group's members have the same."""

    groups: Ints
    off: Bools
    unheard: Bools
    blind: Bools
    free: Bools

    @classmethod
    def of(cls, problem: Problem, groups: Ints) -> Self:
        def whole_groups(marked: Bools) -> Bools:
            return np.asarray(np.bincount(groups, ~marked)[groups] == 0)

        off = problem.fleet.weights == 0
        unheard = whole_groups(problem.unheard) & ~off
        blind = whole_groups(problem.blind) & ~off & ~unheard
        return cls(groups, off, unheard, blind, ~(off | unheard | blind))

    def choices(self, old: Floats) -> list[Simplex]:
        """The blind are dropped, unless that does not pay: with forgetting, they damp impacts."""
        if not self.free.any():
            return []
        movers = np.unique(self.groups[self.free], return_inverse=True)[1]
        held = [self.unheard, self.unheard | self.blind] if self.blind.any() else [self.unheard]
        return [Simplex(old * each, old[~each].sum(), self.free, movers) for each in held]

    def notes(self, problem: Problem, new: Floats) -> list[str]:
        agents, measured = problem.scenario.agents, problem.basis == "measured"
        unfair = f"were muted, were set aside or spoke under {LEAST_UPLINKS} times"
        seldom = unfair if measured else "never speak"
        slight = (new < problem.fleet.weights) & (new * self.free.sum() < 10 * LEAST_WEIGHT)
        remarks = {
            "Left at weight 0": self.off,
            f"Left as they were, since they {seldom}": self.unheard,
            "Given weight 0, since their observations say nothing": self.blind & (new == 0),
            "Left as they were, though their observations say nothing": self.blind & (new > 0),
            "Left with next to no weight": self.free & slight,
        }
        return [
            f"{remark}: {listing((agents[k].name for k in np.flatnonzero(marked)), most=5)}."
            for remark, marked in remarks.items()
            if marked.any()
        ]


def balance(
    problem: Problem, entries: Mapping[str, tuple[int, float]], keep_speed: float | None
) -> Balance:
    """`entries` gives each agent or group, in order, with its size and its weight as written."""
    if keep_speed is None:
        keep_speed = _KEEP_SPEED_WITH_FORGETTING if problem.fleet.forgetting else _KEEP_SPEED
    sizes, written = (np.array(column) for column in zip(*entries.values(), strict=True))
    roles = _Roles.of(problem, np.repeat(np.arange(len(sizes)), sizes))
    search, old = Search(problem, keep_speed), problem.fleet.weights
    found = next((w for w in map(search.best, roles.choices(old)) if w is not None), None)

    new, outcome = old, ["No better weights were found, so they stay as they were."]
    if found is not None:
        first = sizes.cumsum() - sizes
        rounded = _rounded(found[first] * (sizes @ written), _figures(problem, found)[0])
        written = np.where(found[first] == old[first], written, rounded)
        new = written[roles.groups] / (sizes @ written)
        outcome = [_STOPS[limit].format(keep_speed) for limit in search.limits_met(found)]
        outcome += [_ON_REAL_DATA] * problem.recorded
    before, impacts_before = _figures(problem, old)
    after, impacts_after = _figures(problem, new)

    lies = Lies(problem.scenario, replace(problem.fleet, weights=new), problem.informativeness)
    notes = [*roles.notes(problem, new), wrong_states_sentence(lies.exposure(0)), *outcome]
    rows = np.transpose([old, new, impacts_before, impacts_after]).tolist()
    agents = zip(problem.scenario.agents, rows, strict=True)
    return Balance(
        protocol=problem.scenario.protocol,
        forgetting=problem.fleet.forgetting,
        basis=problem.basis,
        changed=found is not None,
        before=before,
        after=after,
        notes=[note for note in notes if note],
        weights=dict(zip(entries, written.tolist(), strict=True)),
        agents={agent.name: AgentBalance(*row) for agent, row in agents},
    )


def _rounded(weights: Floats, figures: Figures) -> list[float]:
    """An error in a weight is magnified about −log C times in the impact C."""
    digits = 5 + int(math.log10(np.clip(-figures.log_largest_impact, 1, 1e12)))
    return [float(f"{weight:.{digits}g}") for weight in weights]


def _figures(problem: Problem, weights: Floats) -> tuple[Figures, Floats]:
    """With each agent's impact."""
    fleet, d = replace(problem.fleet, weights=weights), problem.informativeness
    nobody = PinMask.of((), len(weights), len(problem.scenario.hypotheses))
    impacts = impact_of_each(fleet, d, problem.shares, "silent")
    unpinned = np.array([[fleet.log_ratio(d[state], nobody, state)] for state in d])
    doubt = Impact.of(unpinned, np.array(list(d)), problem.shares[:, None])
    speeds = [fleet.growth(d[s], nobody)[problem.fleet.growth(d[s], nobody) > 0] for s in d]
    lies = Lies(problem.scenario, fleet, d).weakest()
    figures = Figures(
        largest_impact=float(np.abs(impacts.value).max()),
        log_largest_impact=float(impacts.log_size.max()),
        fairness=jain_index(impacts.shares()),
        speed=min(np.concatenate(speeds).tolist(), default=0.0),
        doubt=float(doubt.value[0]),
        weakest_lie=min((lie.strength for lie in lies if lie), default=math.nan),
    )
    return figures, impacts.value
