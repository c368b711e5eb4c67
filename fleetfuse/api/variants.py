"""One scenario under each of several protocols."""

from collections.abc import Iterable
from typing import get_args

from msgspec.structs import replace

from fleetfuse.api import several
from fusion_core.rules import Idle, Protocol
from fusion_core.scenario import Scenario
from fusion_core.scenario.schema import keyword


def variants(scenario: Scenario, protocols: Iterable[str], idle: Idle | None) -> list[Scenario]:
    """Under all three protocols if none is given. `idle` replaces the form of every pin."""
    if idle is not None:
        form: Idle = keyword("idle", idle, get_args(Idle))
        pins = [replace(i, pin=replace(i.pin, idle=form)) for i in scenario.interventions]
        scenario = replace(scenario, interventions=tuple(pins))
    listed = several(protocols)
    chosen = dict.fromkeys(keyword("protocol", name, get_args(Protocol)) for name in listed)
    return [replace(scenario, protocol=protocol) for protocol in chosen or get_args(Protocol)]
