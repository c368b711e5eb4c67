"""An agent as a lasting service, or inside the user's own program. It imports little."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self, Unpack

import edge_agent
from edge_agent import readings
from edge_agent.readings import OwnModel
from edge_agent.sensed import Sensed
from edge_agent.sensors import Reader, SensorFactory, describe, load_factory
from edge_agent.service import Service
from fleetfuse import scenarios
from fleetfuse.api import FilePath
from fleetfuse.api.places import topics_of
from fusion_core import scenario as resolved
from fusion_core.address import Address, Login
from fusion_core.decision import Decision
from fusion_core.errors import InputError, located, quote
from fusion_core.link import run_service
from fusion_core.models import Generative, Scores
from fusion_core.scenario.names import Names, check_topic_name
from fusion_core.scenario.schema import MAX_ROUNDS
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
        settings = _Settings(name, scenario)
        self._feed = settings.sensed(model, max_age, logits=logits)
        self._service = settings.service(self._feed, Address.of(broker, **login), fleet, prefix)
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
    settings, address = _Settings(name, scenario), Address.of(broker, **login)
    open_sensor = load_factory("--sensor", sensor) if isinstance(sensor, str) else sensor
    sensed = reader = None
    if stdin or sensor is not None:
        sensed = settings.sensed(_own_model(model), max_age, logits=logits)
        reader = Reader(sensed)
    elif model is not None or logits:
        raise InputError("--model and --logits weigh readings, so they need --stdin or --sensor")
    service = settings.service(sensed or settings.emulated(), address, fleet, prefix)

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


def _own_model(model: str | OwnModel | None) -> OwnModel | None:
    if not isinstance(model, str):
        return model
    factory = load_factory("--model", model)
    try:
        made: OwnModel = factory()
    except Exception as error:
        raise InputError(f"--model {model}: {describe(error)}") from None
    if not callable(made):
        raise InputError(f"--model {model}: the factory must return a function of one reading")
    return made


class _Settings:
    """All that a device knows: its name, and perhaps its own part of a scenario."""

    def __init__(self, name: str, source: scenarios.ScenarioSource | None) -> None:
        check_topic_name(name)
        self._title = "" if source is None else scenarios.title(source)
        self._scenario = None if source is None else scenarios.load(source, rounds=MAX_ROUNDS)
        self._seed = self._scenario.seed if self._scenario else 1
        self._own = resolved.Agent(name, weight=1.0, participation=1.0)
        if self._scenario is not None:
            with located(self._title):
                agents = self._scenario.agents
                self._own = agents[Names("agents", (agent.name for agent in agents)).index(name)]

    def sensed(self, own_model: OwnModel | None, max_age: float | None, *, logits: bool) -> Sensed:
        own, hypotheses = self._own, self._scenario.hypotheses if self._scenario else None
        if max_age is not None and not max_age > 0:
            raise InputError(f"--max-age must be above 0 seconds, not {max_age:g}")
        if logits and (own_model or own.model):
            raise InputError("--logits is for an agent without a model, and this one has one")
        scores = Scores(input="logits" if logits else "probabilities")
        if own_model is not None:
            weigh = readings.by_own_model(own_model)
        elif hypotheses is not None:
            weigh = readings.by_scenario(own, own.model or scores, hypotheses)
        else:
            weigh = readings.by_scores(scores)
        return Sensed(
            own.name,
            weigh,
            hypotheses,
            participation=own.participation,
            seed=self._seed,
            max_age=max_age,
        )

    def emulated(self) -> edge_agent.Feed:
        own, scenario = self._own, self._scenario
        if scenario is None:
            raise InputError("give --stdin or --sensor, or a SCENARIO to emulate")
        if not scenario.truth or not isinstance(own.model, Generative):
            lack = "no model that can be emulated" if scenario.truth else "no truth to emulate"
            raise InputError(
                f"{self._title}: agent {quote(own.name)} has {lack}; give --stdin or --sensor"
            )
        logger.warning("agent %s emulates its observations from the scenario", quote(own.name))
        return edge_agent.Scripted(scenario, partial(edge_agent.emulated, agent=own))

    def service(
        self, feed: edge_agent.Feed, address: Address, fleet: str | None, prefix: str
    ) -> Service:
        own = self._own
        if own.link is not None:
            logger.warning("agent %s is behind the scenario's emulated link", quote(own.name))
        wrap = partial(edge_agent.as_linked, link=own.link, seed=self._seed, name=own.name)
        return Service(own.name, topics_of(fleet, prefix, self._scenario), address, feed, wrap)
