"""What the theory says of the same fleet under the other protocols, and under a lie."""

from dataclasses import dataclass

import numpy as np

from fusion_core.arrays import Floats
from fusion_core.rules import Pin, PinMask, Protocol
from impact_analysis.analysis import Examination
from impact_analysis.plotting import PROTOCOLS, VARIANTS, Variant
from impact_analysis.theory.exposure import Lies
from impact_analysis.theory.impact import Impact
from impact_analysis.theory.prediction import impact_of, impact_of_each


@dataclass(frozen=True)
class Outlook:
    impacts: dict[Protocol, Impact]
    """Of each agent."""
    strengths: Floats
    """The log-ratio by which the liar holds every wrong hypothesis above the truth."""
    lies: dict[Variant, Floats]
    """The liar's impact at each strength."""
    exposed: dict[Protocol, Lies]


def outlook(examination: Examination, liar: int) -> Outlook:
    expectation = examination.expectation
    size = len(expectation.scenario.agents), len(expectation.scenario.hypotheses)
    states = np.array(list(examination.state_rounds))
    shares = np.array(list(examination.state_rounds.values()), float)
    shares /= shares.sum()
    d = {state: expectation.informativeness(state).mean for state in examination.state_rounds}
    fleets = {p: expectation.fleet_under(p).under(examination.policy) for p in PROTOCOLS}

    def lied_to(variant: Variant, strength: float) -> Floats:
        pins = [Pin(liar, tuple(-strength * np.eye(size[1])[state]), variant.idle) for state in d]
        fleet = fleets[variant.protocol]
        each = zip(d, pins, strict=True)
        return np.array([fleet.log_ratio(d[s], PinMask.of([pin], *size), s) for s, pin in each])

    # The log-ratio falls in a straight line with the strength, so two points give it.
    heard = [v for v in VARIANTS if fleets[v.protocol].audible(v.idle)[liar]]
    starts = {variant: lied_to(variant, 0) for variant in heard}
    lines = {variant: (start, start - lied_to(variant, 1)) for variant, start in starts.items()}
    overturned = [
        (own[steep > 0] / steep[steep > 0]).min()
        for start, slope in lines.values()
        for own, steep in zip(start, slope, strict=True)
        if (steep > 0).any()
    ]
    strengths = np.linspace(0, 1.25 * max([0, *overturned]) + 8, 120)
    lies = {
        variant: impact_of(
            fleets[variant.protocol],
            start[:, None] - strengths[:, None] * slope[:, None],
            d,
            states,
            np.tile(shares[:, None], len(strengths)),
        ).value
        for variant, (start, slope) in lines.items()
    }
    impacts = {p: impact_of_each(fleet, d, shares, "silent") for p, fleet in fleets.items()}
    exposed = {p: Lies(expectation.scenario, fleet, d) for p, fleet in fleets.items()}
    return Outlook(impacts, strengths, lies, exposed)
