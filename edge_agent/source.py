"""Where an agent's evidence comes from, and in which rounds the agent speaks.

Rounds are handled in blocks, so that NumPy's overhead is paid once for many.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import groupby

import numpy as np

from fusion_core.arrays import Floats
from fusion_core.draws import BLOCK, observation_stream, participation_draws
from fusion_core.faults import faulty_evidence
from fusion_core.models import Generative, Model
from fusion_core.scenario import Agent, Scenario

Observe = Callable[[range], Floats]
"""Gives the observations (rounds, columns) of some rounds, with NaN where there is none."""


class Source:
    """One agent's evidence in every round of a run."""

    def __init__(self, scenario: Scenario, agent: Agent, model: Model, observe: Observe) -> None:
        self.hypotheses = scenario.hypotheses
        self._seed, self._rounds = scenario.seed, scenario.rounds
        self._name, self._faults = agent.name, agent.faults
        self._participation = scenario.participation(agent)
        self._model = model
        self._observe = observe
        self._block = lru_cache(maxsize=3)(self._load)  # the present block, and one on each side

    def evidence(self, number: int) -> Floats:
        """The log-likelihood of each hypothesis in this round; all 0 without an observation."""
        block, offset = divmod(number - 1, BLOCK)
        evidence: Floats = self._block(block)[0][offset]
        return evidence

    def speaks(self, number: int) -> bool:
        """Whether the agent has an observation in this round, and chooses to speak."""
        block, offset = divmod(number - 1, BLOCK)
        return bool(self._block(block)[1][offset])

    def turn_after(self, number: int) -> int | None:
        """The next round in which the agent speaks."""
        while number < self._rounds and self._participation > 0:
            block, offset = divmod(number, BLOCK)
            found = self._block(block)[1].find(1, offset)
            if found >= 0:
                return block * BLOCK + found + 1
            number = (block + 1) * BLOCK
        return None

    def _load(self, block: int) -> tuple[Floats, bytes]:
        """The evidence of each round, and a byte that is 1 if the agent speaks in it."""
        rounds = range(block * BLOCK + 1, min((block + 1) * BLOCK, self._rounds) + 1)
        observations = self._observe(rounds)
        draws = participation_draws(self._seed, self._name, block)[: len(rounds)]
        present = ~np.isnan(observations).all(axis=1)
        speaks = present & (draws < self._participation)
        return faulty_evidence(self._model, self._faults, rounds, observations), speaks.tobytes()


def emulated(scenario: Scenario, agent: Agent) -> Source:
    """Observations drawn from the agent's own model, under the scenario's truth."""
    model = agent.model
    assert isinstance(model, Generative), "only a generative model can be emulated"

    def observe(rounds: range) -> Floats:
        random = observation_stream(scenario.seed, agent.name, (rounds.start - 1) // BLOCK)
        runs = groupby(scenario.states(rounds).tolist())
        return np.concatenate([model.sample(random, state, len([*run])) for state, run in runs])

    return Source(scenario, agent, model, observe)


def recorded(scenario: Scenario, agent: Agent, observe: Observe) -> Source:
    """Observations from a recording, one row a round."""
    assert agent.model is not None, "an agent needs a model"
    return Source(scenario, agent, agent.model, observe)
