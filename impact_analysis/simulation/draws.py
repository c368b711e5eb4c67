"""The random part of a block of trials, which all protocols share."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from fusion_core.arrays import Bools, Floats
from fusion_core.errors import InputError
from fusion_core.rules import Pin
from fusion_core.scenario import Scenario
from impact_analysis.simulation.sensors import Sensors

Participation = Callable[[np.random.Generator, int, Bools], Bools]
"""Takes a generator, the round's number and who spoke in the round before (trials, agents), and
gives who speaks now, in that shape or as one row for all trials."""


class Draws:
    def __init__(
        self,
        scenario: Scenario,
        sensors: Sensors,
        block: int,
        trials: int,
        pattern: Participation | None,
    ) -> None:
        streams = np.random.SeedSequence([scenario.seed, block]).spawn(3)
        generators = (np.random.Generator(np.random.SFC64(stream)) for stream in streams)
        self._observing, self._speaking, self._shaking = generators
        self._sensors, self._pattern = sensors, pattern
        self._trials, self._hypotheses = trials, len(scenario.hypotheses)
        chances = [[round(agent.participation * 2**31)] for agent in scenario.agents]
        self._chances = np.array(chances, np.uint32)
        self._spoke = np.zeros((trials, len(scenario.agents)), bool)

    def evidence(self, rounds: range, state: int) -> Floats:
        """(rounds, trials, agents, hypotheses − 1)"""
        return self._sensors.evidence(self._observing, state, rounds, self._trials)

    def noise(self, rounds: range, pins: Iterable[Pin]) -> Floats:
        """Standard normal, (rounds, trials, pins with noise, hypotheses)."""
        noisy = sum(pin.noise > 0 for pin in pins)
        return self._shaking.standard_normal((len(rounds), self._trials, noisy, self._hypotheses))

    def speaking(self, rounds: range) -> Bools:
        """(rounds, trials, agents)"""
        shape = len(rounds), len(self._chances), self._trials
        if self._pattern is None:
            # Two draws of 31 bits from each of the generator's words cost a third of two floats.
            words = self._speaking.bit_generator.random_raw((math.prod(shape) + 1) // 2)
            draws = words.view(np.uint32)[: math.prod(shape)].reshape(shape)
            draws >>= 1
            return (draws < self._chances).transpose(0, 2, 1)
        speaks = np.empty(shape, bool).transpose(0, 2, 1)
        for row, number in enumerate(rounds):
            now = np.asarray(self._pattern(self._speaking, number, self._spoke))
            if now.dtype != bool or now.shape not in (self._spoke.shape, self._spoke.shape[1:]):
                raise InputError(
                    f"the participation function gave {now.dtype} of shape {now.shape}, "
                    f"not booleans of shape (trials, agents) = {self._spoke.shape}"
                )
            speaks[row] = now
            self._spoke = speaks[row].copy()
        return speaks
