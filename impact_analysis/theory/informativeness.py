"""How much one observation of each agent says: d_k, the mean of its log-likelihood ratio."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fusion_core.arrays import Floats
from fusion_core.models import Generative
from fusion_core.runlog import Origin
from fusion_core.scenario import Agent, Scenario

_DRAWS = 2**15


@dataclass(frozen=True)
class Informativeness:
    """For one true state, against each hypothesis."""

    mean: Floats  # (agents, hypotheses)
    variance: Floats  # (agents, hypotheses); 0 where only the mean is known
    samples: float
    """How many observations the means were estimated from; infinite if they are exact."""

    def blur(self, rounds: int) -> float:
        """By what factor the means' own error widens that of a comparison over so many rounds."""
        return math.sqrt(1 + rounds / self.samples)


def agents_without_theory(scenario: Scenario) -> list[str]:
    return [
        agent.name
        for agent in scenario.agents
        if agent.informativeness is None and not isinstance(agent.model, Generative)
    ]


def informativeness(scenario: Scenario, state: int, origin: Origin) -> Informativeness:
    """A stated value describes recorded data, so an emulation goes by the model instead."""
    rows = [_of_agent(scenario, agent, state, origin) for agent in scenario.agents]
    means, variances, samples = zip(*rows, strict=True)
    return Informativeness(np.array(means), np.array(variances), min(samples))


def _of_agent(
    scenario: Scenario, agent: Agent, state: int, origin: Origin
) -> tuple[Floats, Floats, float]:
    if agent.informativeness is not None and origin != "emulated":
        mean = np.array(agent.informativeness[state])
        rows = scenario.training_rows[state] if scenario.training_rows else math.inf
        return mean, np.zeros_like(mean), rows
    assert isinstance(agent.model, Generative), "see agents_without_theory"
    return _of_model(agent.model, state)


@lru_cache(maxsize=2**12)  # like agents ask for the same, and so do protocols and a sweep's points
def _of_model(model: Generative, state: int) -> tuple[Floats, Floats, float]:
    if model.cap is None:
        return model.divergence(state), model.variance(state), math.inf
    # Capped evidence has no closed form.
    evidence = model.evidence(model.sample(np.random.default_rng(0), state, _DRAWS))
    ratios = evidence[:, state, None] - evidence
    return ratios.mean(axis=0), ratios.var(axis=0), _DRAWS
