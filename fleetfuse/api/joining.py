"""An agent as a lasting service, or inside the user's own program. It imports little."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from pathlib import Path
from typing import Self, Unpack

from edge_agent.own_code import load_factory, load_model
from edge_agent.readings import OwnModel
from edge_agent.sensors import Reader, SensorFactory
from fleetfuse import scenarios
from fleetfuse.api import FilePath
from fleetfuse.api.device import Device
from fusion_core.address import Address, Login
from fusion_core.decision import Decision
from fusion_core.errors import InputError
from fusion_core.link import run_service
from fusion_core.topics import DEFAULT_PREFIX

logger = logging.getLogger("fleetfuse")


class Agent:
    """One agent of a fleet, for use as `async with Agent(...) as agent`.

    Without a `scenario`, a reading is a classifier's probabilities by name, or with `logits` its
    logits. With one, it is an observation of this agent's model. `model` goes before both: it takes
    any reading, and gives the log-likelihood of each hypothesis by name. A reading that no round
    has taken after `max_age` seconds is dropped; the default is 10, or three periods if longer.
    """

    def __init__(
        self,
        name: str,
        *,
        broker: str,
        scenario: scenarios.ScenarioSource | None = None,
        model: OwnModel | None = None,
        logits: bool = False,
        max_age: float | None = None,
        fleet: str | None = None,
        prefix: str = DEFAULT_PREFIX,
        **login: Unpack[Login],
    ) -> None:
        device = Device(name, scenario)
        self._feed = device.sensed(model, max_age, logits=logits)
        self._service = device.service(self._feed, Address.of(broker, **login), fleet, prefix)
        self._running: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        self._running = asyncio.create_task(self._service.run())
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        assert self._running is not None
        self._running.cancel()
        await asyncio.wait([self._running])
        if kind is None:
            self._raise_failure()

    def observe(self, reading: object) -> None:
        """Offer a reading to the next round, in place of any that is unused. Any thread may."""
        self._raise_failure()
        self._feed.offer(reading)

    @property
    def decision(self) -> Decision | None:
        """The last that reached this agent."""
        return self._service.decision

    async def decisions(self) -> AsyncIterator[Decision]:
        """Each as it comes, until the server's last round. A slow reader skips to the newest."""
        async for decision in self._service.decisions():
            yield decision
        self._raise_failure()

    def _raise_failure(self) -> None:
        if self._running is not None and self._running.done():
            with suppress(asyncio.CancelledError):
                self._running.result()


def serve_agent(
    scenario: scenarios.ScenarioSource | None = None,
    *,
    name: str,
    broker: str,
    stdin: bool = False,
    sensor: str | SensorFactory | None = None,
    model: str | OwnModel | None = None,
    logits: bool = False,
    max_age: float | None = None,
    fleet: str | None = None,
    prefix: str = DEFAULT_PREFIX,
    health: FilePath | None = None,
    on_decision: Callable[[Decision], None] = lambda _decision: None,
    **login: Unpack[Login],
) -> None:
    """Take part in a fleet until its last round, the last reading, SIGTERM or Ctrl-C.

    Readings come from `stdin`, or from `sensor`, or else are emulated from the scenario. `sensor`
    and `model` may be given as "module:factory". `on_decision` must not block.
    """
    if stdin and sensor is not None:
        raise InputError("give --stdin or --sensor, not both")
    device, address = Device(name, scenario), Address.of(broker, **login)
    open_sensor = load_factory("--sensor", sensor) if isinstance(sensor, str) else sensor
    sensed = reader = None
    if stdin or sensor is not None:
        own_model = load_model(model) if isinstance(model, str) else model
        sensed = device.sensed(own_model, max_age, logits=logits)
        reader = Reader(sensed)
    elif model is not None or logits:
        raise InputError("--model and --logits weigh readings, so they need --stdin or --sensor")
    service = device.service(sensed or device.emulated(), address, fleet, prefix)

    async def work() -> None:
        async def tell() -> None:
            async for decision in service.decisions():
                on_decision(decision)

        if reader is not None:
            reader.start(open_sensor)
        file = None if health is None else Path(health)
        await asyncio.gather(service.run(file, lambda: not (reader and reader.trouble)), tell())

    run_service(work())
    if sensed is not None and reader is not None and sensed.exhausted:
        if reader.trouble and not sensed.used:
            raise InputError(f"no reading could be used; {reader.trouble}")
        logger.warning("the readings have ended; rounds took %d of them", sensed.used)
