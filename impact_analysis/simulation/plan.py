"""Which rounds of a simulation count towards which figure, settled before any trial is drawn."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.rules import PinMask, Policy
from fusion_core.scenario import Phase, Scenario
from impact_analysis.analysis.settling import settling_rounds
from impact_analysis.theory.fleet import Fleet
from impact_analysis.theory.mean import mean_log_ratios
from impact_analysis.theory.prediction import regime_rounds
from impact_analysis.theory.regimes import Regime, under_intervention, wrong_weights


@dataclass(frozen=True)
class Plan:
    """Arrays run over the regimes."""

    scenario: Scenario
    theory_mean: Floats
    counted: dict[Phase, tuple[int, range]]
    """Each phase's regime, and those of its rounds that count."""
    states: Ints
    counts: Ints
    settled: bool | None
    """Whether every regime settles. Of one that does not, only each phase's last round counts."""
    headline: Floats
    """Each regime's share in the impact."""
    weights: Floats
    """(2, regimes, hypotheses): each regime's weight in the log-ratio, and in the growth."""

    @classmethod
    def of(cls, scenario: Scenario, *, standard: bool) -> Self:
        """Unless the rules are the `standard` ones, the second half of each phase counts.

        Nor is it known then what holds the belief back, so both its level and its growth count.
        """
        fleet, theory_mean = Fleet.of(scenario, "emulated"), mean_log_ratios(scenario, "emulated")
        size = len(scenario.agents), len(scenario.hypotheses)
        rounds = regime_rounds(scenario)
        regimes = {regime: index for index, regime in enumerate(rounds)}
        masks = [PinMask.of(regime.policy.pins, *size) for regime in regimes]
        counted, counts = {}, np.zeros(len(regimes), np.int64)
        for phase in scenario.phases():
            index = regimes[Regime(phase.state, Policy(phase.pins))]
            before = theory_mean[phase.rounds.start - 2] if phase.rounds.start > 1 else 0.0
            jump = np.ptp(before) + np.ptp(masks[index].beliefs)
            wait = settling_rounds(fleet.time_constant(masks[index]), jump)
            skipped = int(wait.clip(max=scenario.rounds)) if standard else len(phase.rounds) // 2
            counted[phase] = index, phase.rounds[skipped:]
            counts[index] += len(counted[phase][1])
        unsettled = counts == 0
        for phase, (index, _) in counted.items():
            if unsettled[index]:
                counted[phase] = index, phase.rounds[-1:]
                counts[index] += 1

        states, lengths = np.array([r.state for r in regimes]), np.array(list(rounds.values()))
        grows = np.array([fleet.grows(mask) for mask in masks])
        chosen = set(under_intervention(regimes))
        headline = lengths * [regime in chosen for regime in regimes]
        level, growth = (~grows, grows) if standard else (True, scenario.forgetting == 0)
        weights = [wrong_weights(states, n, size[1]) for n in (headline * level, lengths * growth)]
        pinned = [bool(regime.policy.pins) for regime in regimes]
        return cls(
            scenario=scenario,
            theory_mean=theory_mean,
            counted=counted,
            states=states,
            counts=counts,
            settled=not unsettled.any() if standard else None,
            headline=headline / headline.sum() * ~grows * pinned,
            weights=np.array(weights),
        )
