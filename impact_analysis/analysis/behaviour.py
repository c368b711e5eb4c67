"""How often each agent speaks and how much it says, measured, and held against the scenario.

A light agent barely moves the fused belief, so the comparison of log-ratios alone would miss it.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import bdtr

from fusion_core.arrays import Floats, Ints
from fusion_core.errors import quote
from fusion_core.rules import UNKNOWN
from impact_analysis.analysis.batches import Batches, LogRatiosByState
from impact_analysis.analysis.checks import Check
from impact_analysis.analysis.expectation import Expectation
from impact_analysis.analysis.intervals import bounds, p_value
from impact_analysis.analysis.results import Estimate, Finding
from impact_analysis.analysis.settling import LEAST_ROUNDS
from impact_analysis.analysis.steps import Step
from impact_analysis.recurrence import powers
from impact_analysis.theory.fleet import Fleet
from impact_analysis.theory.regimes import average, wrong_weights

_NEAR_ENOUGH = 0.02  # to a value that is an estimate itself; capped evidence hardly varies


class Behaviour:
    def __init__(self, fleet: Fleet, hypotheses: int) -> None:
        self._fleet = fleet
        size = len(fleet.weights), hypotheses
        self._spoke = Batches(size[0], 1)
        self._labelled = LogRatiosByState(*size)
        self._guessed = LogRatiosByState(*size)
        self._ever_aside = np.zeros(size[0], bool)

    def add(self, step: Step) -> None:
        block = step.block
        self._ever_aside |= block.aside
        allowed = np.ones_like(block.spoke, float)
        allowed[:, list(block.policy.muted)] = 0
        self._spoke.add(block.spoke[..., None].astype(float), allowed)
        # An uplink that spans a change of state belongs to neither state.
        pure = block.spoke & (block.gaps <= step.state_ages[:, None])
        observations = self._observations_in(block.gaps) * pure
        evidence = step.evidence * pure[..., None]
        if self._labelled or (block.truth != UNKNOWN).any():
            self._labelled.add(block.truth, evidence, observations)
        else:
            self._guessed.add(step.states, evidence, observations)

    def _observations_in(self, gaps: Ints) -> Floats:
        """How many observations' worth an uplink holds, once the older ones have faded."""
        earlier = np.maximum(gaps - 1, 0)
        if self._fleet.symmetric and self._fleet.forgetting > 0:
            beta = 1 - self._fleet.forgetting
            faded = beta * (1 - powers(beta, earlier.T).T) / self._fleet.forgetting
            return np.asarray(1 + self._fleet.listening * faded)
        return np.asarray(1 + self._fleet.listening * earlier)

    @property
    def _evidence(self) -> dict[int, Batches]:
        """Against the truth; only a run without any is held against its own decisions."""
        return self._labelled or self._guessed

    def participation(self) -> Floats:
        """In the rounds in which the agent was not muted."""
        return np.asarray(self._spoke.replicates()[0, :, 0])

    def mean_evidence(self) -> dict[int, Floats]:
        return {state: seen.replicates()[0] for state, seen in self._evidence.items()}

    def informativeness(self, expectation: Expectation) -> list[dict[str, Estimate]]:
        """For each agent, against each hypothesis, over the rounds in which that was wrong."""
        if not self._evidence:
            return [{} for _ in self._fleet.weights]
        names, states = expectation.scenario.hypotheses, list(self._evidence)
        rounds = np.array([float(seen.rounds) for seen in self._evidence.values()])
        weights = wrong_weights(np.array(states), rounds, len(names))
        replicates = average(np.array([s.replicates() for s in self._evidence.values()]), weights)
        stated = average(np.array([expectation.informativeness(s).mean for s in states]), weights)
        if expectation.basis == "measured":
            stated[:] = np.nan
        table = np.stack([replicates[0], *bounds(replicates), stated], axis=-1)
        wrong = np.flatnonzero(weights.any(axis=0))
        return [{names[h]: Estimate(*row[h]) for h in wrong} for row in table.tolist()]

    def informativeness_by_state(self, names: Sequence[str]) -> list[dict[str, dict[str, float]]]:
        means = sorted(self.mean_evidence().items())
        return [
            {
                names[state]: {
                    n: d for n, d in zip(names, mean[k].tolist(), strict=True) if n != names[state]
                }
                for state, mean in means
            }
            for k in range(len(self._fleet.weights))
        ]

    def informativeness_checks(self, expectation: Expectation) -> list[Check]:
        long = [state for state, seen in self._labelled.items() if seen.rounds >= LEAST_ROUNDS]
        return [self._informativeness_check(expectation, state) for state in long]

    def participation_check(self, expectation: Expectation) -> Check:
        stated, rounds = self._fleet.participation, self._spoke.weight.astype(int)
        replicates = self._spoke.replicates()[..., 0]
        uplinks = np.rint(np.nan_to_num(replicates[0]) * rounds)
        tail = np.minimum(bdtr(uplinks, rounds, stated), bdtr(rounds - uplinks, rounds, 1 - stated))
        by_batches = p_value(replicates, stated, np.zeros_like(stated), tolerance=1e-9)

        def describe(k: int) -> Finding:
            name = expectation.scenario.agents[k].name
            return Finding(
                "participation",
                name,
                f"The participation of {quote(name)} is {replicates[0, k]:.1%}, "
                f"where the scenario says {stated[k]:.1%}.",
            )

        return Check(
            np.where(rounds < LEAST_ROUNDS, np.nan, np.maximum(2 * tail, by_batches)), describe
        )

    def _informativeness_check(self, expectation: Expectation, state: int) -> Check:
        stated, seen = expectation.informativeness(state), self._labelled[state]
        replicates = seen.replicates()
        least = np.sqrt(stated.variance / np.maximum(seen.weight, 1)[:, None])
        blur = stated.blur(seen.rounds)
        p_values = p_value(replicates, stated.mean, least, tolerance=1e-6, blur=blur)
        if np.isfinite(stated.samples):
            p_values[np.isclose(replicates[0], stated.mean, rtol=_NEAR_ENOUGH)] = 1
        p_values[:, state] = np.nan
        p_values[self._ever_aside] = np.nan  # the guard has named those, and left them out
        hypotheses = expectation.scenario.hypotheses

        def describe(k: int, wrong: int) -> Finding:
            name = expectation.scenario.agents[k].name
            return Finding(
                "informativeness",
                name,
                f"The informativeness of {quote(name)} is {replicates[0, k, wrong]:.3g} nats an "
                f"observation for {quote(hypotheses[state])} against {quote(hypotheses[wrong])}, "
                f"where the scenario says {stated.mean[k, wrong]:.3g}.",
            )

        return Check(p_values, describe)
