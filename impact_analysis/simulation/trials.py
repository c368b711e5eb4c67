"""A block of independent runs, stepped together.

Beliefs are log-ratios to the first hypothesis, which the linear rules carry as they are. Arrays
have the shapes that the rules ask for, but lie in memory with the trials innermost, so that NumPy's
inner loops are long.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from fusion_core.arrays import Bools, Floats
from fusion_core.errors import InputError
from fusion_core.faults import faulty_evidence
from fusion_core.guard import Guard
from fusion_core.models import Generative
from fusion_core.pooling import POOLS
from fusion_core.rules import Pin, PinMask, adapt, normalise
from fusion_core.scenario import Scenario

Pooling = Callable[[Floats, Floats, Bools], Floats]
"""Takes log-beliefs (trials, agents, hypotheses), weights (agents,) and who was heard (trials,
agents), and gives the fused log-belief (trials, hypotheses), normalised or not. The row of an
agent that was not heard holds the server's own prior."""

Participation = Callable[[np.random.Generator, int, Bools], Bools]
"""Takes a generator, the round's number and who spoke in the round before (trials, agents), and
gives who speaks now, in that shape or as one row for all trials."""


class Draws:
    """The random part of a block of trials, which all protocols share."""

    def __init__(
        self, scenario: Scenario, block: int, trials: int, pattern: Participation | None
    ) -> None:
        streams = np.random.SeedSequence([scenario.seed, block]).spawn(3)
        generators = (np.random.Generator(np.random.SFC64(stream)) for stream in streams)
        self._observing, self._speaking, self._shaking = generators
        self._pattern, self._agents = pattern, scenario.agents
        self._shape = len(scenario.hypotheses) - 1, len(scenario.agents), trials
        self._chances = np.array([[a.participation] for a in scenario.agents], np.float32)
        self._spoke = np.zeros((trials, len(scenario.agents)), bool)
        self._alike: dict[Generative, list[int]] = defaultdict(list)
        for position, agent in enumerate(scenario.agents):
            assert isinstance(agent.model, Generative), "see Scenario.check_runnable"
            self._alike[agent.model].append(position)

    def evidence(self, rounds: range, state: int) -> Floats:
        """(rounds, trials, agents, hypotheses − 1)"""
        ratios, agents, trials = self._shape
        evidence = np.empty((ratios, agents, len(rounds), trials))
        for model, members in self._alike.items():
            observations = model.sample(self._observing, state, len(members) * len(rounds) * trials)
            weigh = model.evidence if model.cap else model.log_likelihood
            likelihood = weigh(observations).T.reshape(
                ratios + 1, len(members), len(rounds), trials
            )
            for row, member in enumerate(members):
                np.subtract(likelihood[1:, row], likelihood[0, row], out=evidence[:, member])
                if faults := self._agents[member].faults:
                    own = observations.reshape(len(members), len(rounds), trials, -1)[row]
                    faulty = faulty_evidence(model, faults, rounds, own.swapaxes(0, 1))
                    evidence[:, member] = as_ratios(faulty).T
        return evidence.transpose(2, 3, 1, 0)

    def noise(self, rounds: range, pins: Iterable[Pin]) -> Floats:
        """Standard normal, (rounds, trials, pins with noise, hypotheses)."""
        ratios, _, trials = self._shape
        noisy = sum(pin.noise > 0 for pin in pins)
        return self._shaking.standard_normal((len(rounds), trials, noisy, ratios + 1))

    def speaking(self, rounds: range) -> Bools:
        """(rounds, trials, agents)"""
        if self._pattern is None:
            draws = self._speaking.random((len(rounds), *self._shape[1:]), np.float32)
            return (draws < self._chances).transpose(0, 2, 1)
        speaks = np.empty((len(rounds), *self._shape[1:]), bool).transpose(0, 2, 1)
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


class Trials:
    """The state of a block of trials under one protocol."""

    def __init__(self, scenario: Scenario, trials: int, pooling: Pooling | None = None) -> None:
        self._scenario, self._pooling = scenario, pooling
        self._everyone = np.ones((1, len(scenario.agents)), bool)
        self._fused: Floats = np.zeros((len(scenario.hypotheses) - 1, trials)).T
        self._priors = self._fused[:, None]
        size = trials, len(scenario.agents), len(scenario.hypotheses)
        self._guard = Guard(np.zeros(size), scenario.forgetting) if scenario.guard else None
        self._gaps = np.ones(size[1::-1], np.int64).T
        self.pin(())

    def pin(self, pins: Iterable[Pin]) -> None:
        mask = PinMask.of(pins, len(self._scenario.agents), len(self._scenario.hypotheses))
        self._whole_mask, self._noisy = mask, mask.noise.any()
        self._mask = replace(mask, beliefs=as_ratios(mask.beliefs))

    def advance(self, evidence: Floats, speaking: Bools, noise: Floats) -> tuple[Floats, Floats]:
        """Take rounds as `Draws` gives them. Give log-beliefs (rounds + 1, trials, hypotheses).

        They are not normalised, and the first is the one from before. Also give the number of
        trials in which each agent is set aside, (rounds, agents).
        """
        scenario, (trials, ratios) = self._scenario, self._fused.shape
        history = np.zeros((ratios + 1, len(evidence) + 1, trials)).transpose(1, 2, 0)
        history[0, :, 1:] = self._fused
        aside = np.zeros((len(evidence), len(scenario.agents)))
        for row, (observed, spoke) in enumerate(zip(evidence, speaking, strict=True), start=1):
            if scenario.protocol == "synchronous":
                spoke = self._everyone
            beliefs = adapt(self._priors, observed, scenario.forgetting)
            shaken = as_ratios(self._whole_mask.shaken(noise[row - 1])) if self._noisy else None
            said, heard = self._mask.apply(beliefs, spoke, shaken)
            if self._guard is not None:
                said, heard = self._review(self._guard, said, heard, spoke)
                aside[row - 1] = self._guard.aside.sum(axis=0)
            history[row, :, 1:] = self._fused = self._pool(said, heard)
            self._priors = self._fused[:, None]
            if scenario.protocol == "symmetric":
                # A product is several times faster than a choice that the processor cannot predict.
                beliefs -= self._priors
                beliefs *= ~spoke[..., None]
                beliefs += self._priors
                self._priors = beliefs
        return history, aside

    def _review(
        self, guard: Guard, beliefs: Floats, heard: Bools, spoke: Bools
    ) -> tuple[Floats, Bools]:
        heard, gaps = np.broadcast_to(heard, self._gaps.shape), self._gaps * spoke
        if self._scenario.protocol == "symmetric":
            self._gaps += 1 - gaps
        weights = self._scenario.weights
        ruling = guard.review(_whole(self._fused), _whole(beliefs), heard, gaps, weights)
        self._fused = as_ratios(ruling.previous)
        return as_ratios(ruling.beliefs), ruling.heard

    def _pool(self, beliefs: Floats, heard: Bools) -> Floats:
        weights, forgetting = self._scenario.weights, self._scenario.forgetting
        pool = POOLS[self._scenario.pooling]
        if self._pooling is None and self._scenario.pooling == "geometric":
            return pool(self._fused, beliefs, heard, weights, forgetting)
        heard = np.broadcast_to(heard, beliefs.shape[:2])
        if self._pooling is None:
            return as_ratios(pool(_whole(self._fused), _whole(beliefs), heard, weights, forgetting))
        filled = np.where(heard[..., None], beliefs, (1 - forgetting) * self._fused[:, None])
        whole = normalise(_whole(filled))
        fused = np.asarray(self._pooling(whole, weights.copy(), heard), float)
        if fused.shape != whole.shape[::2] or not np.isfinite(fused).all():
            raise InputError(
                f"the pooling function must give finite log-beliefs of shape (trials, hypotheses) "
                f"= {whole.shape[::2]}; it gave {fused.shape}"
                + (", not all finite" if fused.shape == whole.shape[::2] else "")
            )
        return as_ratios(fused)


def as_ratios(beliefs: Floats) -> Floats:
    return beliefs[..., 1:] - beliefs[..., :1]


def _whole(ratios: Floats) -> Floats:
    """Log-beliefs again, with the trials still innermost."""
    whole = np.zeros((ratios.shape[-1] + 1, *ratios.shape[-2::-1]))
    whole[1:] = ratios.T
    return whole.T
