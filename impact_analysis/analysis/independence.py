"""Whether the agents speak and observe independently, as the theory assumes.

Three correlations are tested: of an agent's speaking with its own in the round before, of its
speaking with another agent's, and of its evidence with its own in the round before. A long run
makes any trace significant, so a correlation is named only when it is also large.
"""

from collections import defaultdict

import numpy as np
from scipy.special import ndtr

from fusion_core.arrays import Bools, Floats
from fusion_core.errors import quote
from fusion_core.scenario import Scenario
from impact_analysis.analysis.accuracy import states_in
from impact_analysis.analysis.checks import Check
from impact_analysis.analysis.results import Finding
from impact_analysis.analysis.steps import Step

_NOTABLE = 0.15
_LEAST_EVENTS = 5  # expected in the rarest cell, for the normal approximation to hold
_LEAST_PAIRS = 50
_MOST_PAIRED_AGENTS = 2000


class Independence:
    def __init__(self, scenario: Scenario) -> None:
        self._names = [agent.name for agent in scenario.agents]
        agents = len(self._names)
        self._rounds = 0
        self._speaking = np.zeros((6, agents))
        self._observing: dict[int, Floats] = defaultdict(lambda: np.zeros((6, agents)))
        self._together = np.zeros((agents, agents) if agents <= _MOST_PAIRED_AGENTS else (0, 0))
        self._ever_muted = np.zeros(agents, bool)
        self._last = np.zeros((3, 1, agents))

    def add(self, step: Step) -> None:
        block = step.block
        self._ever_muted[list(block.policy.muted)] = True
        spoke = block.spoke.astype(float)
        if len(self._together):
            self._together += spoke.T @ spoke

        # One number for each single observation: how much it favours the truth over the others.
        own = np.take_along_axis(step.evidence, step.states[:, None, None], axis=2)[..., 0]
        favour = own - np.einsum("nkh->nk", step.evidence) / step.evidence.shape[2]
        now = np.array([spoke, block.gaps == 1, favour])
        before = np.concatenate([self._last, now[:, :-1]], axis=1)
        self._last = now[:, -1:]
        started = slice(0 if self._rounds else 1, None)
        self._rounds += len(spoke)
        self._speaking += _sums(before[0, started], spoke[started], np.ones_like(spoke[started]))
        pairs = now[1] * before[1] * (step.state_ages > 1)[:, None]
        for state in states_in(step.states):
            rows = step.states == state
            self._observing[state] += _sums(before[2, rows], favour[rows], pairs[rows])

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


def _sums(x: Floats, y: Floats, counted: Floats) -> Floats:
    """Count, Σx, Σy, Σxx, Σyy and Σxy down each column."""
    x, y = x * counted, y * counted
    factors = [(counted, counted), (x, counted), (y, counted), (x, x), (y, y), (x, y)]
    return np.array([np.einsum("nk,nk->k", *pair) for pair in factors])


def _scatter(sums: Floats) -> Floats:
    """Σxx, Σyy and Σxy about the means. What is no more than rounding becomes 0."""
    count, x, y, xx, yy, xy = sums
    count = np.maximum(count, 1)
    scatter = np.array([xx - x * x / count, yy - y * y / count, xy - x * y / count])
    return np.asarray(scatter * (scatter[:2].min(axis=0) > 1e-9 * (count + xx)))


def _correlation(scatter: Floats) -> Floats:
    return np.asarray(scatter[2] / (np.sqrt(scatter[0]) * np.sqrt(scatter[1])).clip(1e-150))


def _p_values(correlation: Floats, pairs: Floats | int, testable: Bools) -> Floats:
    size = np.abs(correlation)
    return np.where(
        testable, np.where(size > _NOTABLE, 2 * ndtr(-size * np.sqrt(pairs)), 1), np.nan
    )
