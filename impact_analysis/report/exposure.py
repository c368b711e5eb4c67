"""The report's tables of what overturns the decision."""

from collections.abc import Mapping
from dataclasses import dataclass

from fusion_core.errors import listing, quote
from fusion_core.rules import Protocol
from impact_analysis.theory.exposure import Lies, strength_of
from impact_analysis.theory.phrases import lie_cell, wrong_states_sentence
from impact_analysis.wording import number, percent

_STRENGTHS = (0.0, 1.0, 3.0, 10.0, 30.0)


@dataclass(frozen=True)
class ExposureSection:
    finding: str | None
    lie_titles: list[str]
    lies: list[list[str]]
    coalitions: list[list[str]]
    caveat: str | None


def exposure_section(
    exposed: Mapping[Protocol, Lies], own: Protocol, most: int, *, guarded: bool
) -> ExposureSection:
    """For so many of the agents that need the weakest lies under the run's own protocol."""
    agents = exposed[own].scenario.agents
    others = {protocol: lies.weakest() for protocol, lies in exposed.items()}
    weakest = others.pop(own)
    order = sorted(range(len(agents)), key=lambda k: strength_of(weakest[k]))[:most]
    lies = [
        [
            agents[k].name,
            number(lie.strength, 3),
            lie.truth,
            lie.towards,
            *(lie_cell(other[k], named=False) for other in others.values()),
        ]
        for k in order
        if (lie := weakest[k])
    ]
    exposures = [exposed[own].exposure(strength) for strength in _STRENGTHS]
    coalitions = [
        [
            f"{exposure.strength:g}",
            f"{len(coalition.agents):,}",
            percent(coalition.weight),
            coalition.truth,
            coalition.towards,
            listing(coalition.agents, most=4),
        ]
        for exposure in exposures
        if (coalition := exposure.coalition)
    ]
    finding = None
    if lie := weakest[order[0]]:
        means = f"a lie of {number(lie.strength, 3)} nats" if lie.strength else "a uniform belief"
        finding = (
            f"{'If the guard missed the lie, then by' if guarded else 'By'} the theory, "
            f"{quote(agents[order[0]].name)} alone can overturn the decision, from "
            f"{quote(lie.truth)} to {quote(lie.towards)}, with {means}."
        )
    titles = ["agent", f"{own} (this run)", "truth", "lie for", *others]
    return ExposureSection(finding, titles, lies, coalitions, wrong_states_sentence(exposures[0]))
