"""A block of independent runs, stepped together.

Beliefs are log-ratios to the first hypothesis, which the linear rules carry as they are. Arrays
have the shapes that the rules ask for, but lie in memory with the trials innermost, so that NumPy's
inner loops are long.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import msgspec
import numpy as np

from fusion_core.arrays import Bools, Floats
from fusion_core.errors import InputError
from fusion_core.guard import Guard
from fusion_core.pooling import POOLS
from fusion_core.rules import Pin, PinMask, adapt, normalise
from fusion_core.scenario import Scenario

Pooling = Callable[[Floats, Floats, Bools], Floats]
"""Takes log-beliefs (trials, agents, hypotheses), weights (agents,) and who was heard (trials,
agents), and gives the fused log-belief (trials, hypotheses), normalised or not. The row of an
agent that was not heard holds the server's own prior."""


class Trials:
    """The state of a block of trials under one protocol."""

    def __init__(self, scenario: Scenario, trials: int, pooling: Pooling | None = None) -> None:
        self.scenario, self._pooling = scenario, pooling
        self._fused: Floats = np.zeros((len(scenario.hypotheses) - 1, trials)).T
        self._priors = self._fused[:, None]
        size = trials, len(scenario.agents), len(scenario.hypotheses)
        self._guard = Guard(np.zeros(size), scenario.forgetting) if scenario.guard else None
        self._gaps = np.ones(size[1::-1], np.int64).T
        self.pin(())

    @property
    def beliefs(self) -> Floats:
        """The server's and then each agent's, (trials, 1 + agents, hypotheses − 1)."""
        trials, ratios = self._fused.shape
        priors = np.broadcast_to(self._priors, (trials, len(self.scenario.agents), ratios))
        return np.concatenate([self._fused[:, None], priors], axis=1)

    @beliefs.setter
    def beliefs(self, beliefs: Floats) -> None:
        beliefs = np.asfortranarray(beliefs)
        self._fused, self._priors = beliefs[:, 0], beliefs[:, 1:]

    def pin(self, pins: Iterable[Pin]) -> None:
        """The masks cover the pinned alone, so that the others' beliefs are never copied."""
        self.pins = pins = sorted(pins, key=lambda pin: pin.agent)
        self._pinned = np.array([pin.agent for pin in pins], np.intp)
        renumbered = (msgspec.structs.replace(pin, agent=n) for n, pin in enumerate(pins))
        self._whole_mask = PinMask.of(renumbered, len(pins), len(self.scenario.hypotheses))
        self._mask = replace(self._whole_mask, beliefs=as_ratios(self._whole_mask.beliefs))

    def advance(self, evidence: Floats, speaking: Bools, noise: Floats) -> tuple[Floats, Floats]:
        """Take rounds as `Draws` gives them. Give log-beliefs (rounds + 1, trials, hypotheses).

        They are not normalised, and the first is the one from before. Also give the number of
        trials in which each agent is set aside, (rounds, agents).
        """
        scenario, (trials, ratios) = self.scenario, self._fused.shape
        history = np.zeros((ratios + 1, len(evidence) + 1, trials)).transpose(1, 2, 0)
        history[0, :, 1:] = self._fused
        aside = np.zeros((len(evidence), len(scenario.agents)))
        if scenario.protocol == "synchronous":
            speaking = np.ones((len(evidence), 1, len(scenario.agents)), bool)
        held, hearing = self._under_pins(speaking, noise)
        pinned, symmetric = self._pinned, scenario.protocol == "symmetric"
        rows = zip(evidence, speaking, ~speaking[..., None], hearing, strict=True)
        for row, (observed, spoke, silent, heard) in enumerate(rows):
            said = beliefs = adapt(self._priors, observed, scenario.forgetting)
            if len(pinned):
                own = beliefs[:, pinned] if symmetric else None  # they go on observing
                beliefs[:, pinned] = held[row]
            if self._guard is not None:
                said, heard = self._review(self._guard, said, heard, spoke)
                aside[row] = self._guard.aside.sum(axis=0)
            history[row + 1, :, 1:] = self._fused = self._pool(said, heard)
            self._priors = self._fused[:, None]
            if symmetric:
                if len(pinned):
                    beliefs[:, pinned] = own
                # A product is several times faster than a choice that the processor cannot predict.
                beliefs -= self._priors
                beliefs *= silent
                beliefs += self._priors
                self._priors = beliefs
        return history, aside

    def _under_pins(self, speaking: Bools, noise: Floats) -> tuple[Floats, Bools]:
        """What the pinned say (rounds, trials, pins, hypotheses − 1), and who of all is heard."""
        mask, (trials, ratios) = self._mask, self._fused.shape
        shaken = as_ratios(self._whole_mask.shaken(noise)) if mask.noise.any() else None
        blank = np.empty((len(speaking), ratios, len(self._pinned), trials)).transpose(0, 3, 2, 1)
        held, heard = mask.apply(blank, speaking[..., self._pinned], shaken)
        if mask.always_heard.any():
            speaking = speaking.copy(order="K")
            speaking[..., self._pinned] = heard
        return held, speaking

    def _review(
        self, guard: Guard, beliefs: Floats, heard: Bools, spoke: Bools
    ) -> tuple[Floats, Bools]:
        heard, gaps = np.broadcast_to(heard, self._gaps.shape), self._gaps * spoke
        if self.scenario.protocol == "symmetric":
            self._gaps += 1 - gaps
        weights = self.scenario.weights
        ruling = guard.review(_whole(self._fused), _whole(beliefs), heard, gaps, weights)
        self._fused = as_ratios(ruling.previous)
        return as_ratios(ruling.beliefs), ruling.heard

    def _pool(self, beliefs: Floats, heard: Bools) -> Floats:
        weights, forgetting = self.scenario.weights, self.scenario.forgetting
        pool = POOLS[self.scenario.pooling]
        if self._pooling is None and self.scenario.pooling == "geometric":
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
