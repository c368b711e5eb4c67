"""Where a lasting fleet meets, and how often."""

from fusion_core.errors import InputError, located, quote
from fusion_core.messages import MAX_PERIOD, MIN_PERIOD
from fusion_core.scenario import Scenario
from fusion_core.scenario.names import check_topic_name
from fusion_core.topics import DEFAULT_FLEET, Topics


def topics_of(fleet: str | None, prefix: str, scenario: Scenario | None = None) -> Topics:
    """`fleet` goes before the scenario's own."""
    name = fleet or (scenario.fleet if scenario else None) or DEFAULT_FLEET
    with located("fleet"):
        check_topic_name(name)
    return Topics(name, prefix)


def check_period(period: float) -> None:
    if not MIN_PERIOD <= period <= MAX_PERIOD:
        raise InputError(
            f"--period cannot be {quote(period)}; give {MIN_PERIOD:g} to {MAX_PERIOD:,} seconds"
        )
