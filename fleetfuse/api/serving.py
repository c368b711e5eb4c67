"""The fusion server as a lasting service."""

import logging
from pathlib import Path
from typing import Unpack

from msgspec.structs import replace

import fusion_server
from fleetfuse import scenarios
from fleetfuse.api import FilePath
from fleetfuse.api.places import check_period, topics_of
from fusion_core.address import Address, Login
from fusion_core.link import run_service
from fusion_core.models import Generative
from fusion_core.runlog import Origin
from fusion_core.scenario import Scenario
from fusion_core.scenario.schema import MAX_ROUNDS, ScenarioKeys, read_key
from fusion_core.topics import DEFAULT_PREFIX

logger = logging.getLogger("fleetfuse")

_PATIENCE_SECONDS = 5.0


def serve(
    scenario: scenarios.ScenarioSource,
    *,
    broker: str,
    out: FilePath,
    period: float = 1.0,
    rounds: int | None = None,
    fleet: str | None = None,
    prefix: str = DEFAULT_PREFIX,
    metrics: str | int | None = None,
    health: FilePath | None = None,
    **login: Unpack[Login],
) -> None:
    """Call a round every `period` seconds, and log it in `out`, which is continued if it exists.

    It returns after the round numbered `rounds`, or on SIGTERM or Ctrl-C. `metrics` is a port, or
    "host:port", for Prometheus. `health` is a file to touch while the broker is in reach.
    """
    check_period(period)
    last_round = MAX_ROUNDS if rounds is None else read_key("rounds", rounds, ScenarioKeys)
    loaded = scenarios.load(scenario, rounds=MAX_ROUNDS)
    topics, address = topics_of(fleet, prefix, loaded), Address.of(broker, **login)
    # The server cannot see its agents' sensors, so it goes by whether they could be emulated.
    emulated = loaded.truth and all(isinstance(a.model, Generative) for a in loaded.agents)
    origin: Origin = "emulated" if emulated else "recorded"
    if loaded.truth:
        logger.warning(
            "the scenario's truth is logged as what was true; with real sensors, remove it"
        )
    loaded = _with_guard_settled(loaded)
    run_service(
        fusion_server.serve_real_time(
            fusion_server.Run(loaded, origin, topics, address, Path(out)),
            period=period,
            last_round=last_round,
            patience=_PATIENCE_SECONDS,
            lasting=True,
            metrics=None if metrics is None else str(metrics),
            health=None if health is None else Path(health),
        )
    )


def _with_guard_settled(scenario: Scenario) -> Scenario:
    """A fleet in the field is protected, but an experiment with pins measures the plain rule."""
    why = ", as the scenario says"
    if scenario.guard is None:
        why = ", because the scenario has interventions" if scenario.interventions else ""
        scenario = replace(scenario, guard=not scenario.interventions)
    logger.warning("the guard is %s%s", "on" if scenario.guard else "off", why)
    return scenario
