"""The evidence that a fleet's emulated sensors give, as log-ratios to the first hypothesis.

Each kind of source draws for many agents in one call, and gives (rounds, hypotheses − 1, its
agents, trials).
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, reduce

import numpy as np

from fusion_core.arrays import Floats
from fusion_core.faults import faulty_evidence
from fusion_core.models import Gaussian, Generative
from fusion_core.scenario import Agent, Scenario


class Sensors:
    """It keeps nothing of the draws, so one serves every block of trials."""

    def __init__(self, scenario: Scenario) -> None:
        self._shape = len(scenario.hypotheses) - 1, len(scenario.agents)
        normal: dict[int, list[int]] = defaultdict(list)  # by the number of components
        alike: dict[Generative, list[int]] = defaultdict(list)
        for position, agent in enumerate(scenario.agents):
            model = agent.model
            assert isinstance(model, Generative), "see Scenario.check_runnable"
            if isinstance(model, Gaussian) and model.cap is None and not agent.faults:
                normal[model.columns(len(scenario.hypotheses))].append(position)
            else:
                alike[model].append(position)
        self.sources: list[tuple[list[int], _Normal | _Alike]] = [
            (members, kind([scenario.agents[k] for k in members]))
            for kind, groups in ((_Normal, normal), (_Alike, alike))
            for members in groups.values()
        ]

    def evidence(
        self, random: np.random.Generator, state: int, rounds: range, trials: int
    ) -> Floats:
        """(rounds, trials, agents, hypotheses − 1), with the trials innermost."""
        if len(self.sources) == 1:
            evidence = self.sources[0][1].draw(random, state, rounds, trials)
        else:
            evidence = np.empty((len(rounds), *self._shape, trials))
            for members, source in self.sources:
                evidence[:, :, members] = source.draw(random, state, rounds, trials)
        return evidence.transpose(0, 3, 2, 1)


class _Alike:
    """Agents with one model, whose observations are drawn and then weighed, as in a run."""

    def __init__(self, agents: Sequence[Agent]) -> None:
        assert isinstance(agents[0].model, Generative)
        self._model, self._agents = agents[0].model, len(agents)
        self._faults = {row: agent.faults for row, agent in enumerate(agents) if agent.faults}

    def draw(self, random: np.random.Generator, state: int, rounds: range, trials: int) -> Floats:
        model, shape = self._model, (len(rounds), self._agents, trials)
        observations = model.sample(random, state, len(rounds) * self._agents * trials)
        weigh = model.evidence if model.cap else model.log_likelihood
        likelihood = weigh(observations).T.reshape(-1, *shape)
        for row, faults in self._faults.items():
            own = observations.reshape(*shape, -1)[:, row].swapaxes(0, 1)
            likelihood[:, :, row] = faulty_evidence(model, faults, rounds, own).T
        ratios: Floats = likelihood[1:] - likelihood[0]
        return ratios.swapaxes(0, 1)


class _Normal:
    """Sound agents with uncapped Gaussian models of as many components, however unlike.

    A component's log-ratio is a + b z + c z² in a standard normal z, so no observation is needed.
    """

    def __init__(self, agents: Sequence[Agent]) -> None:
        self._models = [agent.model for agent in agents if isinstance(agent.model, Gaussian)]
        self._coefficients = cache(self._under)

    def draw(self, random: np.random.Generator, state: int, rounds: range, trials: int) -> Floats:
        def component(a: Floats, b: Floats, c: Floats) -> Floats:
            z = random.standard_normal((len(rounds), 1, len(self._models), trials))
            ratios = z * (b + c * z if c.any() else b)
            ratios += a
            return ratios

        total: Floats = reduce(np.add, (component(*each) for each in self._coefficients(state)))
        return total

    def _under(self, state: int) -> Floats:
        """(components, 3, hypotheses − 1, agents, 1)"""
        shift, scale = np.array([model.relative_to(state) for model in self._models]).swapaxes(0, 1)
        terms = np.array([np.log(scale) - shift**2 / 2, -shift * scale, -(scale**2) / 2])
        ratios = terms[:, :, 1:] - terms[:, :, :1]
        return np.ascontiguousarray(ratios.transpose(3, 0, 2, 1))[..., None]
