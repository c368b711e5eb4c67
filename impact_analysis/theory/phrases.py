"""Exposure as people read it, in the terminal and in reports."""

from fusion_core.errors import listing, quote
from impact_analysis.theory.exposure import Coalition, Exposure, Lie
from impact_analysis.wording import counted, number, percent


def lie_cell(lie: Lie | None, *, named: bool) -> str:
    if lie is None:
        return "none"
    strength = number(lie.strength, 3)
    return f"{strength} ({lie.truth} → {lie.towards})" if named else strength


def coalition_sentence(coalition: Coalition) -> str:
    return (
        f"{counted(len(coalition.agents), 'agent')} ({listing(coalition.agents, most=5)}) with "
        f"{percent(coalition.weight)} of the weight can turn {quote(coalition.truth)} into "
        f"{quote(coalition.towards)}."
    )


def wrong_states_sentence(exposure: Exposure) -> str | None:
    if not exposure.wrong_states:
        return None
    return (
        "Even with nobody lying, the fleet is wrong or tied when the truth is "
        f"{listing(exposure.wrong_states, most=5)}, so there is no decision to overturn then."
    )
