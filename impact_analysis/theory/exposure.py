"""What it takes to overturn the fleet's decision.

A *lie* of strength s is a pin that holds a wrong hypothesis θ above the truth by s nats. It
overturns the decision if E λ∞(θ) ≤ 0. The denominator of E λ∞ (see `fleet`) cannot be negative, so
the numerator decides, whatever the form of the pins. The liars M succeed when

    Σ_{m∈M} (π_m w_m d_m + s π_m p_m)  ≥  Σ_k π_k w_k d_k

Each adds a term of its own: the evidence that it withholds, and the pull of its lie. So for one
true state and one θ the largest terms make a smallest set, and trying every such pair is exact.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import msgspec
import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.scenario import Scenario
from impact_analysis.theory.fleet import Fleet

DEFAULT_STRENGTH = 10.0
_TIE = 1 - 1e-12  # a tie is no decision, and rounding must not make it one


class Lie(msgspec.Struct, frozen=True):
    """While `truth` holds, a belief that puts `towards` above it by `strength` nats."""

    strength: float
    truth: str
    towards: str


class Coalition(msgspec.Struct, frozen=True):
    """Agents that overturn the decision if all tell the same lie, the most harmful first."""

    agents: list[str]
    weight: float
    truth: str
    towards: str


class Exposure(msgspec.Struct, frozen=True):
    strength: float
    coalition: Coalition | None
    """A smallest one at that strength. None if the fleet is right in no state."""
    wrong_states: list[str]
    """Those in which the fleet is wrong or tied with nobody lying. They are left out."""


@dataclass(frozen=True)
class Lies:
    """The lies open to a fleet, the scenario's own interventions set aside."""

    scenario: Scenario
    fleet: Fleet
    informativeness: Mapping[int, Floats]
    """(agents, hypotheses), for each state that occurs."""

    def weakest(self) -> list[Lie | None]:
        """For each agent alone. None where no lie would do."""
        pull, names = self.fleet.pull, self.scenario.hypotheses
        lies: list[Lie | None] = [None] * len(pull)
        best = np.full(len(pull), np.inf)
        for state, wrong, drives in self._right_states():
            rest = drives.sum(axis=0) - drives
            with np.errstate(divide="ignore", over="ignore"):
                strengths = rest.min(axis=1).clip(0) / pull
            towards = wrong[rest.argmin(axis=1)]
            for k in np.flatnonzero(strengths < best).tolist():
                lies[k] = Lie(float(strengths[k]), names[state], names[towards[k]])
            best = np.minimum(best, strengths)
        return lies

    def exposure(self, strength: float) -> Exposure:
        """Among equally small coalitions, the one that exceeds its need by the largest factor."""
        names, right = self.scenario.hypotheses, set()
        coalition, best = None, (math.inf, 0.0)
        for state, wrong, drives in self._right_states():
            right.add(state)
            harm, needed = drives + strength * self.fleet.pull[:, None], drives.sum(axis=0)
            order = np.argsort(-harm, axis=0, kind="stable")
            done = np.take_along_axis(harm, order, axis=0).cumsum(axis=0)
            last = (done >= _TIE * np.minimum(needed, done[-1])).argmax(axis=0)
            ease = needed / done[last, np.arange(len(wrong))]
            h = np.lexsort([ease, last])[0]
            if (last[h], ease[h]) < best:
                best, members = (last[h], ease[h]), order[: last[h] + 1, h]
                coalition = Coalition(
                    [self.scenario.agents[k].name for k in members],
                    float(self.fleet.weights[members].sum()),
                    names[state],
                    names[wrong[h]],
                )
        wrong_states = [names[state] for state in self.informativeness if state not in right]
        return Exposure(strength, coalition, wrong_states)

    def _right_states(self) -> Iterator[tuple[int, Ints, Floats]]:
        """Each with its wrong hypotheses, and π w d (agents, wrong hypotheses)."""
        for state, d in self.informativeness.items():
            wrong = np.delete(np.arange(d.shape[1]), state)
            drives = self.fleet.drives(d)[:, wrong]
            if (drives.sum(axis=0) > 0).all():
                yield state, wrong, drives


def strength_of(lie: Lie | None) -> float:
    return math.inf if lie is None else lie.strength
