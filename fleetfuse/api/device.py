"""From what a device is told to the parts of its agent."""

import logging
from functools import partial

import edge_agent
from edge_agent import readings
from edge_agent.readings import OwnModel
from edge_agent.sensed import Sensed
from edge_agent.service import Service
from fleetfuse import scenarios
from fleetfuse.api.places import topics_of
from fusion_core.address import Address
from fusion_core.errors import InputError, located, quote
from fusion_core.models import Generative, Scores
from fusion_core.scenario import Agent
from fusion_core.scenario.names import Names, check_topic_name
from fusion_core.scenario.schema import MAX_ROUNDS

logger = logging.getLogger("fleetfuse")


class Device:
    """All that a device knows: its name, and perhaps its own part of a scenario."""

    def __init__(self, name: str, source: scenarios.ScenarioSource | None) -> None:
        check_topic_name(name)
        self._title = "" if source is None else scenarios.title(source)
        self._scenario = None if source is None else scenarios.load(source, rounds=MAX_ROUNDS)
        self._seed = self._scenario.seed if self._scenario else 1
        self._own = Agent(name, weight=1.0, participation=1.0)
        if self._scenario is not None:
            with located(self._title):
                agents = self._scenario.agents
                self._own = agents[Names("agents", (agent.name for agent in agents)).index(name)]

    def sensed(self, own_model: OwnModel | None, max_age: float | None, *, logits: bool) -> Sensed:
        own, hypotheses = self._own, self._scenario.hypotheses if self._scenario else None
        if max_age is not None and not max_age > 0:
            raise InputError(f"--max-age cannot be {max_age:g}; give more than 0 seconds")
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
