"""The fused belief in the log beside the theory's steady state, regime by regime."""

import math

import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.errors import quote
from fusion_core.rules import Pin, PinMask
from fusion_core.runlog import Block
from impact_analysis.analysis import intervals
from impact_analysis.analysis.accuracy import states_in
from impact_analysis.analysis.batches import Batches
from impact_analysis.analysis.checks import Check
from impact_analysis.analysis.expectation import Expectation
from impact_analysis.analysis.results import Estimate, Finding
from impact_analysis.analysis.settling import PhaseClock, rounds_to_judge, settling_rounds
from impact_analysis.theory.impact import against_baseline
from impact_analysis.theory.prediction import impact_of
from impact_analysis.theory.regimes import Regime, average, under_intervention, wrong_weights

_TRANSIENT = 1e-3  # what `settling_rounds` may leave of a change


class _Series:
    """The settled mean of some columns of log-ratios."""

    def __init__(self, columns: int, hypotheses: int, time_constant: float) -> None:
        self.time_constant = time_constant
        self._batches = Batches(columns, hypotheses)

    def add(self, log_ratios: Floats, ages: Ints, jumps: Floats) -> None:
        settled = log_ratios[ages > settling_rounds(self.time_constant, jumps)]
        if len(settled):
            self._batches.add(settled, np.ones(settled.shape[:2]))

    @property
    def rounds(self) -> int:
        return self._batches.rounds

    @property
    def long_enough(self) -> bool:
        return bool(self.rounds >= rounds_to_judge(self.time_constant))

    def replicates(self, *, correlated: bool = True) -> Floats:
        replicates = self._batches.replicates()
        if not self.long_enough:
            replicates[1:] = np.nan
        time_constant = self.time_constant if correlated else 0.0
        return intervals.widened(replicates, time_constant, self._batches.weight)


class _RegimeMeter:
    """Follows the log-ratio under one state and set of pins, or its steps if it grows."""

    def __init__(self, expectation: Expectation, regime: Regime) -> None:
        self._expectation = expectation
        self.state = regime.state
        self.rounds = 0
        fleet = expectation.fleet
        size = len(fleet.weights), len(expectation.scenario.hypotheses)
        self._mask = PinMask.of(regime.pins, *size)
        self.grows = fleet.grows(self._mask)
        self.series = _Series(1, size[1], fleet.time_constant(self._mask))
        self.paired = self.series
        """For the impact. With forgetting, it has the replay without pins as a second column."""
        if fleet.forgetting > 0 and regime.pins:
            self.paired = _Series(2, size[1], fleet.time_constant(PinMask.of((), *size)))

    def add(
        self, fused: Floats, previous: Floats, unpinned: Floats, ages: Ints, spans: Floats
    ) -> None:
        self.rounds += len(ages)
        beliefs = np.stack([fused - previous if self.grows else fused, unpinned], axis=1)
        log_ratios = beliefs[..., self.state, None] - beliefs
        jumps = spans + np.ptp(self._mask.beliefs)
        self.series.add(log_ratios[:, :1], ages, jumps)
        if self.paired is not self.series:
            self.paired.add(log_ratios, ages, jumps)

    def replicates(self) -> Floats:
        # Steps of a growing belief are not positively correlated.
        return self.series.replicates(correlated=not self.grows)[:, 0]

    def theory(self) -> Floats:
        fleet = self._expectation.fleet
        if self._expectation.unmodelled:
            return np.full(self._mask.beliefs.shape[1], np.nan)
        d = self._expectation.informativeness(self.state).mean
        if self.grows:
            return fleet.growth(d, self._mask)
        return fleet.log_ratio(d, self._mask, self.state)

    def check(self) -> Check:
        replicates, theory, rounds = self.replicates(), self.theory(), self.series.rounds
        known = self._expectation.informativeness(self.state)
        least = self._expectation.fleet.least_noise(known, self._mask) / math.sqrt(rounds)
        tolerance = _TRANSIENT / (rounds if self.grows else 1)
        p_values = intervals.p_value(
            replicates, theory, least, tolerance=tolerance, blur=known.blur(rounds)
        )
        p_values[self.state] = np.nan
        names = self._expectation.scenario.hypotheses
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
    def __init__(self, expectation: Expectation) -> None:
        self._expectation = expectation
        self._meters: dict[Regime, _RegimeMeter] = {}
        self._clock = PhaseClock()
        self._pins: tuple[Pin, ...] = ()
        self._span = 0.0

    def add(self, block: Block, unpinned: Floats) -> None:
        """`unpinned` is the replay of the block without its pins."""
        if block.pins != self._pins:
            self._pins = block.pins
            self._clock.restart()
        ages = self._clock.ages(block.truth)
        # How far from uniform the belief was as each round's phase began.
        start = np.arange(len(ages)) + 1 - ages
        spans = np.where(start >= 0, np.ptp(block.previous, axis=1)[start.clip(0)], self._span)
        self._span = spans[-1]
        for state in states_in(block.truth):
            regime, rows = Regime(state, block.pins), block.truth == state
            if regime not in self._meters:
                self._meters[regime] = _RegimeMeter(self._expectation, regime)
            self._meters[regime].add(
                block.fused[rows], block.previous[rows], unpinned[rows], ages[rows], spans[rows]
            )

    @property
    def has_truth(self) -> bool:
        return bool(self._meters)

    @property
    def long_enough(self) -> bool:
        return any(meter.series.long_enough for meter in self._headline())

    def rounds_needed(self) -> tuple[int, int]:
        """To settle, and then to judge, in the regime that is quickest."""
        quickest = min(meter.series.time_constant for meter in self._headline())
        return math.ceil(settling_rounds(quickest)), math.ceil(rounds_to_judge(quickest))

    def checks(self) -> list[Check]:
        return [meter.check() for meter in self._meters.values() if meter.series.long_enough]

    def log_ratio(self) -> dict[str, Estimate]:
        steady = [meter for meter in self._headline() if not meter.grows]
        return self._estimates(steady) or dict.fromkeys(self.growth(), Estimate(theory=math.inf))

    def growth(self) -> dict[str, Estimate]:
        return self._estimates([meter for meter in self._meters.values() if meter.grows])

    def impact(self) -> Estimate:
        pinned = [m for regime, m in self._meters.items() if regime.pins and not m.grows]
        if not pinned:
            return Estimate(0.0, 0.0, 0.0, 0.0) if self._meters else Estimate()
        meters = _best_measured(pinned, [meter.paired for meter in pinned])
        states, shares = _states_and_shares(meters)
        theory = math.nan
        if not self._expectation.unmodelled:
            d = {
                meter.state: self._expectation.informativeness(meter.state).mean for meter in meters
            }
            steady = np.array([meter.theory() for meter in meters])[:, None]
            theory = impact_of(self._expectation.fleet, steady, d, states, shares[:, None]).value[0]
        if not all(meter.paired.rounds for meter in meters):
            return Estimate(theory=float(theory))
        replicates = np.stack([meter.paired.replicates() for meter in meters], axis=1)
        baseline = replicates[:, :, 1:] if self._expectation.fleet.forgetting > 0 else None
        impact, low, high = intervals.impact_interval(
            *against_baseline(replicates[:, :, :1], baseline, states, shares[:, None])
        )
        return Estimate(*map(float, (impact.value[0], low[0], high[0], theory)))

    def _headline(self) -> list[_RegimeMeter]:
        return [self._meters[regime] for regime in under_intervention(self._meters)]

    def _estimates(self, meters: list[_RegimeMeter]) -> dict[str, Estimate]:
        if not meters:
            return {}
        names = self._expectation.scenario.hypotheses
        ever_wrong = wrong_weights(*_states_and_shares(meters), len(names)).any(axis=0)
        meters = _best_measured(meters, [meter.series for meter in meters])
        weights = wrong_weights(*_states_and_shares(meters), len(names))
        replicates = average(np.array([meter.replicates() for meter in meters]), weights)
        theory = average(np.array([meter.theory() for meter in meters]), weights)
        rows = [replicates[0], *intervals.bounds(replicates), theory]
        table = np.where(weights.any(axis=0), rows, np.nan)
        return {names[h]: Estimate(*table[:, h].tolist()) for h in np.flatnonzero(ever_wrong)}


def _best_measured(meters: list[_RegimeMeter], series: list[_Series]) -> list[_RegimeMeter]:
    """Those that are long enough for an interval, or else those that settled, or else all."""
    pairs = list(zip(meters, series, strict=True))
    return [m for m, s in pairs if s.long_enough] or [m for m, s in pairs if s.rounds] or meters


def _states_and_shares(meters: list[_RegimeMeter]) -> tuple[Ints, Floats]:
    rounds = np.array([meter.rounds for meter in meters], float)
    return np.array([meter.state for meter in meters]), rounds / rounds.sum()
