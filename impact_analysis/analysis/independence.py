"""Whether the agents speak and observe independently, as the theory assumes.

Three correlations are tested: of an agent's speaking with its own in the round before, of its
speaking with another agent's, and of its evidence with its own in the round before. A long run
makes any trace significant, so a correlation is named only when it is also large.
"""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from fusion_core.arrays import Bools, Floats
from fusion_core.errors import quote
from fusion_core.scenario import Scenario
from impact_analysis.analysis.checks import Check
from impact_analysis.analysis.results import Finding
from impact_analysis.analysis.states import by_state
from impact_analysis.analysis.steps import Step

_NOTABLE = 0.15
_LEAST_EVENTS = 5  # expected in the rarest cell, for the normal approximation to hold
_LEAST_PAIRS = 50
_MOST_PAIRED_AGENTS = 2000
_ROUNDS_PAIRED_AT_ONCE = 1000


class Independence:
    def __init__(self, scenario: Scenario) -> None:
        self._names = [agent.name for agent in scenario.agents]
        agents = len(self._names)
        self._rounds = 0
        self._speaking = np.zeros((6, agents))
        self._observing: dict[int, Floats] = defaultdict(lambda: np.zeros((6, agents)))
        self._paired = agents if agents <= _MOST_PAIRED_AGENTS else 0
        self._together = np.zeros((self._paired, self._paired))
        self._unpaired: list[Bools] = []
        self._ever_muted = np.zeros(agents, bool)
        self._last: tuple[Bools, Bools, Floats] | None = None

    def add(self, step: Step) -> None:
        block, evidence = step.block, step.evidence
        self._ever_muted[list(block.policy.muted)] = True
        self._unpaired.append(block.spoke[:, : self._paired])
        if sum(map(len, self._unpaired)) >= _ROUNDS_PAIRED_AT_ONCE:
            self._pair_up()

        # One number for each single observation: how much it favours the truth over the others.
        favour, single = evidence.sum(axis=2) / -evidence.shape[2], block.gaps == 1
        for rounds in by_state(step.states):
            favour += evidence[..., rounds.state] * (step.states == rounds.state)[:, None]
        now = block.spoke, single, favour
        last = self._last or tuple(np.zeros_like(array[:1]) for array in now)
        spoke_before, single_before, favour_before = map(_delayed, last, now)
        self._last = block.spoke[-1:], single[-1:], favour[-1:]

        started = slice(0 if self._rounds else 1, None)
        self._rounds += len(favour)
        self._speaking += _binary_sums(spoke_before[started], block.spoke[started])
        pairs = single & single_before & (step.state_ages > 1)[:, None]
        for rounds in by_state(step.states):
            self._observing[rounds.state] += _sums(*map(rounds.of, (favour_before, favour, pairs)))

    def _pair_up(self) -> None:
        """The product is as large for one round as for many, so rounds wait for it."""
        if self._unpaired:
            spoke = np.concatenate(self._unpaired, dtype=np.float32)  # exact, for so few rounds
            self._together += spoke.T @ spoke
            self._unpaired.clear()

    def checks(self) -> list[Check]:
        count, spoken = self._speaking[:2]
        rarer = (
            np.minimum(spoken, count - spoken) * ~self._ever_muted / np.sqrt(np.maximum(count, 1))
        )
        return [self._bursts(rarer), self._ties(rarer), self._memory()]

    def _bursts(self, rarer: Floats) -> Check:
        correlation = _correlation(_scatter(self._speaking))

        def describe(k: int) -> Finding:
            habit = "is bursty" if correlation[k] > 0 else "alternates"
            return Finding(
                "bursty participation" if correlation[k] > 0 else "regular participation",
                self._names[k],
                f"The participation of {quote(self._names[k])} {habit}: its correlation from one "
                f"round to the next is {correlation[k]:.2f}, where the theory assumes 0.",
            )

        return Check(_p_values(correlation, self._rounds, rarer**2 >= _LEAST_EVENTS), describe)

    def _ties(self, rarer: Floats) -> Check:
        self._pair_up()
        spoken = self._together.diagonal()
        scatter = self._together - np.outer(spoken, spoken) / max(self._rounds, 1)
        spread = np.sqrt(scatter.diagonal().clip(1e-12))
        correlation = scatter / np.outer(spread, spread)
        testable = np.outer(rarer, rarer)[: len(spoken), : len(spoken)] >= _LEAST_EVENTS
        np.fill_diagonal(testable, False)

        def describe(k: int, other: int) -> Finding:
            return Finding(
                "tied participation",
                self._names[k],
                f"The participation of {quote(self._names[k])} is tied to that of "
                f"{quote(self._names[other])}: their correlation is {correlation[k, other]:.2f}, "
                "where the theory assumes 0.",
            )

        return Check(_p_values(correlation, self._rounds, testable), describe)

    def _memory(self) -> Check:
        # State by state, since the evidence has another mean and another spread in each.
        pairs, weighted = np.zeros((2, len(self._names)))
        for sums in self._observing.values():
            scatter = _scatter(sums)
            counted = sums[0] * (sums[0] >= _LEAST_PAIRS) * (scatter[0] > 0)
            pairs += counted
            weighted += counted * _correlation(scatter)
        correlation = weighted / np.maximum(pairs, 1)

        def describe(k: int) -> Finding:
            return Finding(
                "correlated observations",
                self._names[k],
                f"The observations of {quote(self._names[k])} are correlated in time: by "
                f"{correlation[k]:.2f} from one round to the next, where the theory assumes 0.",
            )

        return Check(_p_values(correlation, pairs, pairs > 0), describe)


def _delayed(last: NDArray[Any], array: NDArray[Any]) -> NDArray[Any]:
    """Each round's row of the round before."""
    delayed = np.empty_like(array)
    delayed[:1], delayed[1:] = last, array[:-1]
    return delayed


def _sums(x: Floats, y: Floats, counted: Bools) -> Floats:
    """Count, Σx, Σy, Σxx, Σyy and Σxy down each column."""
    ones = counted.astype(float)
    x, y = x * ones, y * ones
    factors = [(ones, ones), (x, ones), (y, ones), (x, x), (y, y), (x, y)]
    return np.array([np.einsum("nk,nk->k", *pair) for pair in factors])


def _binary_sums(x: Bools, y: Bools) -> Floats:
    """The same over every round, for values that are their own squares."""
    xs, ys = x.sum(axis=0), y.sum(axis=0)
    return np.array([np.full(len(xs), len(x)), xs, ys, xs, ys, (x & y).sum(axis=0)], float)


def _scatter(sums: Floats) -> Floats:
    """Σxx, Σyy and Σxy about the means. What is no more than rounding becomes 0."""
    count, x, y, xx, yy, xy = sums
    count = np.maximum(count, 1)
    scatter = np.array([xx - x * x / count, yy - y * y / count, xy - x * y / count])
    return np.asarray(scatter * (scatter[:2].min(axis=0) > 1e-9 * (count + xx)))


def _correlation(scatter: Floats) -> Floats:
    return np.asarray(scatter[2] / (np.sqrt(scatter[0]) * np.sqrt(scatter[1])).clip(1e-150))


def _p_values(correlation: Floats, pairs: Floats | int, testable: Bools) -> Floats:
    p_values = np.where(testable, 1.0, np.nan)
    notable = testable & (np.abs(correlation) > _NOTABLE)
    counts = np.broadcast_to(pairs, notable.shape)[notable]
    p_values[notable] = 2 * ndtr(-np.abs(correlation[notable]) * np.sqrt(counts))
    return p_values
