"""Each agent's impact, measured by replaying the log with that agent pinned.

The first choice is the replay's mean log-ratio over the settled rounds of each state. Where a run
has too few of those, there is a second:

- With forgetting, the state changes faster than the belief settles. Every round after the start
  then counts, and the figure describes the fleet as it is, always in transition.
- Without, a light agent's replay takes longer to settle than the run lasts. Under geometric
  pooling, unless the protocol is symmetric, what flows in must in the end flow out:
  λ∞ = Σ_t Σ_{k≠m} π_k q_k e_k / Σ_t π_m q_m.
"""

from dataclasses import dataclass, replace

import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.rules import PinMask, Policy, decide
from fusion_core.runlog import Origin, Standing
from fusion_core.scenario import Scenario
from impact_analysis.analysis.accuracy import Scoreboard
from impact_analysis.analysis.batches import LogRatiosByState
from impact_analysis.analysis.expectation import Expectation
from impact_analysis.analysis.intervals import impact_interval, judged
from impact_analysis.analysis.settling import settling_rounds
from impact_analysis.analysis.stepped import replayed_agents
from impact_analysis.analysis.steps import Step
from impact_analysis.theory.fleet import Fleet
from impact_analysis.theory.impact import Impact, against_baseline
from impact_analysis.theory.prediction import impact_of_each

_LEAST_UPLINKS = 30
_ENOUGH_OF_THE_RUN = 0.9


@dataclass(frozen=True)
class Impacts:
    """Arrays (agents,), with NaN where the log is too short to say."""

    measured: Floats
    low: Floats
    high: Floats
    theory: Floats
    share: Floats
    flipped: Floats
    accuracy_change: Floats

    def ranking(self, origin: Origin) -> Ints:
        keys = np.nan_to_num([self.flipped, self.measured, self.share])  # the last leads
        return np.lexsort(-(keys if origin == "emulated" else keys[::-1]))


class ImpactMeter:
    """Columns are the agents, and then the replay without a pin."""

    def __init__(self, scenario: Scenario, fleet: Fleet, start: Standing) -> None:
        hypotheses = len(start.fused)
        self._fleet, self._hypotheses, self._start = fleet, hypotheses, start
        self._agents = agents = len(fleet.weights)
        self._replayed = np.isin(np.arange(agents), replayed_agents(scenario))
        self._flows = not (fleet.forgetting or fleet.symmetric) and scenario.pooling == "geometric"
        self._settling: dict[Policy, Floats] = {}  # under each policy met, its pins set aside
        self._settled = LogRatiosByState(agents + 1, hypotheses)
        self._second = LogRatiosByState(agents + 1, hypotheses)
        self._uplinks = np.zeros(agents)
        self._heard = np.zeros(agents)  # the same, each times its weight
        self._flips = np.zeros(agents)
        self._rounds = 0
        self._scores = Scoreboard(agents + 1, hypotheses)

    def add(self, step: Step) -> None:
        block, policy = step.block, Policy((), step.block.policy.muted, step.block.policy.weights)
        weights = policy.weights_or(self._fleet.weights)
        if policy not in self._settling:
            self._settling[policy] = settling_rounds(
                self._time_constants(self._fleet.under(policy)), float(np.ptp(self._start.fused))
            )
        decisions = decide(step.replays)
        self._flips += (decisions[:, :-1] != decisions[:, -1:]).sum(axis=0)
        self._scores.add(decisions, block.truth)
        self._uplinks += step.heard
        self._heard += step.heard * weights
        self._rounds += len(block.numbers)

        settled = (step.state_ages > self._settling[policy][:, None]).T
        self._settled.add(step.states, step.replays * settled[..., None], settled)
        if self._fleet.forgetting > 0:
            started = (block.numbers - self._start.round > self._settling[policy][:, None]).T
            self._second.add(step.states, step.replays * started[..., None], started)
        elif self._flows:
            if block.rebuilt is not None:  # the guard took back some of what had flowed in
                self._second.clear()
            pushes, leaks = np.zeros_like(step.replays), np.zeros_like(settled, float)
            np.multiply(step.admitted, weights[:, None], out=pushes[:, :-1])
            np.multiply(block.heard, weights, out=leaks[:, :-1])
            self._second.add(step.states, pushes.sum(axis=1, keepdims=True) - pushes, leaks)

    def state_rounds(self) -> dict[int, int]:
        return {state: batches.rounds for state, batches in sorted(self._settled.items())}

    def result(self, expectation: Expectation, kept: Floats) -> Impacts:
        """`kept` is the share of rounds in which each agent was not set aside."""
        accuracy = self._scores.accuracy()
        change = np.where(self._replayed, accuracy[:-1] - accuracy[-1], np.nan)
        flipped = np.where(self._replayed, self._flips / (self._rounds or np.nan), np.nan)
        if not self._settled:
            unknown = np.full(self._agents, np.nan)
            return Impacts(unknown, unknown, unknown, unknown, unknown, flipped, change)

        states = np.array(sorted(self._settled))
        rounds = np.array([float(self._settled[state].rounds) for state in states])
        replicates = self._log_ratios(states)
        # A brief state may go without an interval, or without a value, and not void the rest.
        shares = rounds / rounds.sum()
        known, bounded = np.isfinite(replicates[:2, ..., 0])
        measurable = (shares @ known >= _ENOUGH_OF_THE_RUN)[:-1] & self._replayed
        held = ~bounded & (shares @ bounded >= _ENOUGH_OF_THE_RUN)
        replicates = np.where(held[..., None], replicates[0], replicates)
        replicates[:, ~known] = 0
        weights = shares[:, None] * np.where(measurable, known[:, :-1], True)
        baseline = replicates[:, :, -1:] if self._fleet.forgetting > 0 else None
        impact, low, high = impact_interval(
            *against_baseline(
                replicates[:, :, :-1], baseline, states, weights / weights.sum(axis=0)
            )
        )
        # Pinning an agent that was never heard changes nothing.
        unheard = self._heard == 0
        impact = Impact(np.where(unheard, -np.inf, impact.log_size), impact.sign * ~unheard)
        measured, low, high = (
            np.where(unheard, 0.0, np.where(measurable, values, np.nan))
            for values in (impact.value, low, high)
        )
        return Impacts(
            measured=measured,
            low=low,
            high=high,
            theory=self._theory(expectation, kept, states, shares),
            share=impact.shares() if (measurable | unheard).all() else measured * np.nan,
            flipped=flipped,
            accuracy_change=change,
        )

    def _log_ratios(self, states: Ints) -> Floats:
        """Replicates (1 + batches, states, columns, hypotheses), with NaN for what is not known."""
        weights = self._heard / np.maximum(self._uplinks, 1)
        as_run = replace(self._fleet, weights=weights, participation=self._uplinks / self._rounds)
        time_constants = self._time_constants(as_run)
        by_state = []
        for state in states.tolist():
            settled = self._settled[state]
            replicates = judged(settled, time_constants)
            if self._fleet.forgetting > 0:
                second = judged(self._second[state], time_constants)
                better = np.isnan(replicates[1, :, 0]) & (2 * settled.weight < settled.rounds)
                replicates = np.where(better[:, None], second, replicates)
            elif self._flows and state in self._second:
                flowed = self._second[state].weight >= _LEAST_UPLINKS * np.append(weights, 1.0)
                better = np.isnan(replicates[1, :, 0]) & flowed
                replicates = np.where(better[:, None], self._second[state].replicates(), replicates)
            by_state.append(replicates)
        return np.stack(by_state, axis=1)

    def _time_constants(self, fleet: Fleet) -> Floats:
        """With forgetting, all share the slowest, so that each is paired with the baseline."""
        unpinned = fleet.time_constant(PinMask.of((), self._agents, self._hypotheses))
        if fleet.forgetting > 0:
            return np.full(self._agents + 1, unpinned)
        return np.append(fleet.time_constant_with_each_pinned(), unpinned)

    def _theory(
        self, expectation: Expectation, kept: Floats, states: Ints, shares: Floats
    ) -> Floats:
        """There is no one figure for a run whose weights or muted agents change."""
        if len(self._settling) > 1 or not expectation.holds:
            return np.full(self._agents, np.nan)
        fleet = expectation.fleet.under(*self._settling)
        fleet = replace(fleet, weights=fleet.weights * kept)  # what was said aside is not carried
        d = {state: expectation.informativeness(state).mean for state in states.tolist()}
        return impact_of_each(fleet, d, shares, "silent").value
