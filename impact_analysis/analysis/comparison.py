"""The fused belief in the log beside the theory's steady state, regime by regime."""

import math

import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.errors import quote
from fusion_core.rules import PinMask
from impact_analysis.analysis import intervals
from impact_analysis.analysis.batches import Batches
from impact_analysis.analysis.checks import Check
from impact_analysis.analysis.expectation import Expectation
from impact_analysis.analysis.results import Estimate, Finding
from impact_analysis.analysis.settling import rounds_to_judge, settling_rounds
from impact_analysis.analysis.states import Rounds, by_state
from impact_analysis.analysis.steps import Step
from impact_analysis.theory.fleet import Fleet
from impact_analysis.theory.impact import Impact, against_baseline
from impact_analysis.theory.regimes import Regime, average, under_intervention, wrong_weights

_TRANSIENT = 1e-3  # what `settling_rounds` may leave of a change


class _Series:
    """The settled mean of some columns of log-ratios."""

    def __init__(self, columns: int, hypotheses: int, state: int, time_constant: float) -> None:
        self.time_constant = time_constant
        self._batches = Batches(columns, hypotheses, state)

    def add(self, beliefs: Floats, ages: Ints, jumps: Floats) -> None:
        settled = beliefs.T.compress(ages > settling_rounds(self.time_constant, jumps), axis=-1).T
        if len(settled):
            self._batches.add(settled, np.ones(settled.shape[:2]))

    @property
    def rounds(self) -> int:
        return self._batches.rounds

    @property
    def long_enough(self) -> bool:
        return bool(self.rounds >= rounds_to_judge(self.time_constant))

    def replicates(self, *, correlated: bool = True) -> Floats:
        return intervals.judged(self._batches, self.time_constant, correlated=correlated)


class _RegimeMeter:
    """Follows the log-ratio under one state and policy, or its steps if it grows."""

    def __init__(self, fleet: Fleet, hypotheses: int, regime: Regime) -> None:
        self.state, self.policy = regime
        self.rounds = 0
        fleet, size = fleet.under(self.policy), (len(fleet.weights), hypotheses)
        self._mask = PinMask.of(self.policy.pins, *size)
        self.grows = fleet.grows(self._mask)
        self.series = _Series(1, hypotheses, self.state, fleet.time_constant(self._mask))
        self.paired = self.series
        """For the impact. With forgetting, it has the replay without pins as a second column."""
        if fleet.forgetting > 0 and self.policy.pins:
            time_constant = fleet.time_constant(PinMask.of((), *size))
            self.paired = _Series(2, hypotheses, self.state, time_constant)

    @property
    def pins_are_unheard(self) -> bool:
        """As they are on an agent that is muted, or that the guard has set aside."""
        return all(p.agent in self.policy.muted and p.idle == "silent" for p in self.policy.pins)

    def add(self, step: Step, rounds: Rounds) -> None:
        fused, ages = rounds.of(step.block.fused), rounds.of(step.regime_ages)
        self.rounds += len(ages)
        followed = fused - rounds.of(step.block.previous) if self.grows else fused
        jumps = rounds.of(step.spans) + np.ptp(self._mask.beliefs)
        self.series.add(followed[:, None], ages, jumps)
        if self.paired is not self.series:
            both = np.stack([followed, rounds.of(step.replays[:, -1])], axis=1)
            self.paired.add(both, ages, jumps)

    def replicates(self) -> Floats:
        # Steps of a growing belief are not positively correlated.
        return self.series.replicates(correlated=not self.grows)[:, 0]

    def theory(self, expectation: Expectation) -> Floats:
        fleet, d = (
            expectation.fleet.under(self.policy),
            expectation.informativeness(self.state).mean,
        )
        if self.grows:
            return fleet.growth(d, self._mask)
        return fleet.log_ratio(d, self._mask, self.state)

    def baseline(self, expectation: Expectation) -> Floats:
        """The theory's log-ratio with the pins taken away."""
        d = expectation.informativeness(self.state).mean
        return expectation.fleet.under(self.policy).unpinned_log_ratio(d, self.state)

    def check(self, expectation: Expectation) -> Check:
        replicates, theory, rounds = self.replicates(), self.theory(expectation), self.series.rounds
        known = expectation.informativeness(self.state)
        noise = expectation.fleet.under(self.policy).least_noise(known, self._mask)
        p_values = intervals.p_value(
            replicates,
            theory,
            noise / math.sqrt(rounds),
            tolerance=_TRANSIENT / (rounds if self.grows else 1),
            blur=known.blur(rounds),
        )
        p_values[self.state] = np.nan
        names = expectation.scenario.hypotheses
        what = "growth" if self.grows else "log-ratio"

        def describe(wrong: int) -> Finding:
            return Finding(
                what,
                None,
                f"The {what} of {quote(names[self.state])} against {quote(names[wrong])} is "
                f"{replicates[0, wrong]:.4g}, where the theory expects {theory[wrong]:.4g}.",
            )

        return Check(p_values, describe)


class Comparison:
    """In a `live` log, an operator's brief pin must not hide all the other rounds."""

    def __init__(self, fleet: Fleet, hypotheses: int, *, live: bool) -> None:
        self._fleet, self._hypotheses, self._live = fleet, hypotheses, live
        self._every_meter: dict[Regime, _RegimeMeter] = {}
        self._ruled = False

    def add(self, step: Step) -> None:
        self._ruled |= bool(step.block.policy.aside)
        for rounds in by_state(step.block.truth):
            regime = Regime(rounds.state, step.block.policy.in_effect())
            if regime not in self._every_meter:
                self._every_meter[regime] = _RegimeMeter(self._fleet, self._hypotheses, regime)
            self._every_meter[regime].add(step, rounds)

    @property
    def _meters(self) -> dict[Regime, _RegimeMeter]:
        """Without the brief regimes before and between the guard's rulings."""
        every = self._every_meter
        if not (self._ruled and every):
            return every
        longest = max(meter.rounds for meter in every.values())
        return {r: m for r, m in every.items() if m.series.long_enough or 2 * m.rounds > longest}

    @property
    def has_truth(self) -> bool:
        return bool(self._meters)

    @property
    def under_pins(self) -> bool:
        """Whether the log-ratios are those of the rounds with pins."""
        return any(meter.policy.pins for meter in self._headline())

    @property
    def long_enough(self) -> bool:
        return any(meter.series.long_enough for meter in self._headline())

    def rounds_needed(self) -> tuple[int, int]:
        """To settle, and then to judge, in the regime that is quickest."""
        quickest = min(meter.series.time_constant for meter in self._headline())
        return math.ceil(settling_rounds(quickest)), math.ceil(rounds_to_judge(quickest))

    def checks(self, expectation: Expectation) -> list[Check]:
        return [m.check(expectation) for m in self._meters.values() if m.series.long_enough]

    def log_ratio(self, expectation: Expectation) -> dict[str, Estimate]:
        steady = _estimates([meter for meter in self._headline() if not meter.grows], expectation)
        unbounded = Estimate(theory=math.inf if expectation.holds else math.nan)
        return steady or dict.fromkeys(self.growth(expectation), unbounded)

    def growth(self, expectation: Expectation) -> dict[str, Estimate]:
        return _estimates([meter for meter in self._meters.values() if meter.grows], expectation)

    def impact(self, expectation: Expectation) -> Estimate:
        pinned = [meter for meter in self._meters.values() if meter.policy.pins and not meter.grows]
        if all(meter.pins_are_unheard for meter in pinned):
            nothing = Estimate(0.0, 0.0, 0.0, 0.0 if expectation.holds else math.nan)
            return nothing if self._meters else Estimate()
        meters = _best_measured(pinned, [meter.paired for meter in pinned])
        states, shares = _states_and_shares(meters)

        def terms(pairs: Floats) -> tuple[Floats, Ints, Floats]:
            baseline = pairs[..., 1:, :] if self._fleet.forgetting > 0 else None
            return against_baseline(pairs[..., :1, :], baseline, states, shares[:, None])

        expected = np.array([[m.theory(expectation), m.baseline(expectation)] for m in meters])
        theory = float(Impact.of(*terms(expected)).value[0]) if expectation.holds else math.nan
        if not all(meter.paired.rounds for meter in meters):
            return Estimate(theory=theory)
        replicates = np.stack([meter.paired.replicates() for meter in meters], axis=1)
        impact, low, high = intervals.impact_interval(*terms(replicates))
        return Estimate(float(impact.value[0]), float(low[0]), float(high[0]), theory)

    def _headline(self) -> list[_RegimeMeter]:
        meters = self._meters
        chosen = [meters[regime] for regime in under_intervention(meters)]
        if self._live and not any(meter.series.long_enough for meter in chosen):
            return [meter for meter in meters.values() if meter.series.long_enough] or chosen
        return chosen


def _estimates(meters: list[_RegimeMeter], expectation: Expectation) -> dict[str, Estimate]:
    if not meters:
        return {}
    names = expectation.scenario.hypotheses
    ever_wrong = wrong_weights(*_states_and_shares(meters), len(names)).any(axis=0)
    meters = _best_measured(meters, [meter.series for meter in meters])
    weights = wrong_weights(*_states_and_shares(meters), len(names))
    replicates = average(np.array([meter.replicates() for meter in meters]), weights)
    theory = average(np.array([meter.theory(expectation) for meter in meters]), weights)
    rows = [
        replicates[0],
        *intervals.bounds(replicates),
        theory if expectation.holds else theory * np.nan,
    ]
    table = np.where(weights.any(axis=0), rows, np.nan)
    return {names[h]: Estimate(*table[:, h].tolist()) for h in np.flatnonzero(ever_wrong)}


def _best_measured(meters: list[_RegimeMeter], series: list[_Series]) -> list[_RegimeMeter]:
    """Those that are long enough for an interval, or else those that settled, or else all."""
    pairs = list(zip(meters, series, strict=True))
    return [m for m, s in pairs if s.long_enough] or [m for m, s in pairs if s.rounds] or meters


def _states_and_shares(meters: list[_RegimeMeter]) -> tuple[Ints, Floats]:
    rounds = np.array([meter.rounds for meter in meters], float)
    return np.array([meter.state for meter in meters]), rounds / rounds.sum()
