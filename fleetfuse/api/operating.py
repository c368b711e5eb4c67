"""Watching a running fleet, and intervening in it."""

import logging
from collections.abc import Callable, Iterable
from typing import Unpack

from fleetfuse.api import Pins, beliefs_of, several
from fleetfuse.api.places import topics_of
from fleetfuse.operate.nodes import Intervener, Watcher, no_server
from fusion_core.address import Address, Login
from fusion_core.control import Request, Status
from fusion_core.errors import InputError, RunError, located, quote
from fusion_core.link import Link, run_loop, run_service
from fusion_core.messages import random_id
from fusion_core.scenario.schema import InterventionKeys, read_key
from fusion_core.topics import DEFAULT_PREFIX

logger = logging.getLogger("fleetfuse")


def status(
    *, broker: str, fleet: str | None = None, prefix: str = DEFAULT_PREFIX, **login: Unpack[Login]
) -> Status:
    """The next status that the fleet's server publishes."""
    topics, heard = topics_of(fleet, prefix), []

    def on_status(latest: Status | None) -> None:
        if latest is None:
            raise RunError(no_server(topics))
        heard.append(latest)
        watcher.finished = True

    watcher = Watcher(topics, on_status)
    run_loop(Link(watcher, Address.of(broker, **login)).run_once())
    return heard[0]


def watch(
    on_status: Callable[[Status], None],
    *,
    broker: str,
    fleet: str | None = None,
    prefix: str = DEFAULT_PREFIX,
    **login: Unpack[Login],
) -> None:
    """Pass on each status, twice a second, until SIGTERM or Ctrl-C."""
    topics, address = topics_of(fleet, prefix), Address.of(broker, **login)

    def pass_on(latest: Status | None) -> None:
        if latest is None:
            logger.warning("%s", no_server(topics))
        else:
            on_status(latest)

    run_service(Link(Watcher(topics, pass_on), address).run_lasting())


def intervene(
    *,
    broker: str,
    pin: Pins | None = None,
    release: Iterable[str] = (),
    fleet: str | None = None,
    prefix: str = DEFAULT_PREFIX,
    **login: Unpack[Login],
) -> int:
    """Pin agents to "uniform" or to probabilities, and release others, all in one round.

    It returns that round's number, once the round is in the log.
    """
    pins, released = {}, several(release)
    for name, belief in beliefs_of(pin or {}).items():
        with located(f"the pin of {quote(name)}"):
            pins[name] = read_key("belief", belief, InterventionKeys) or "uniform"
    if not pins and not released:
        raise InputError("there is nothing to do; give --pin or --release")
    intervener = Intervener(topics_of(fleet, prefix), Request(0, random_id(), pins, released))
    try:
        run_loop(Link(intervener, Address.of(broker, **login)).run_once())
    except (RunError, KeyboardInterrupt) as error:
        if intervener.sent:
            error.add_note("the request was sent, and may be in force; `fleetfuse watch` shows")
        raise
    return intervener.round
