"""A long run of few trials, cut into stretches that are stepped abreast.

With few trials a round costs the interpreter's time, however little it computes. But a fleet that
forgets, or that a pin holds back, soon loses all trace of where it started. So each stretch starts
from the uniform belief some rounds early, as one more trial. By its first round it must have joined
the end of the stretch before it. If one has not, the work is done again with a longer run-up, and
in the end round by round.

Under geometric pooling with neither, the start does leave a trace, but only as one shift of all the
beliefs. That is added afterwards.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion_core.arrays import Bools, Floats
from fusion_core.scenario import Scenario
from impact_analysis.simulation.trials import Trials

_FIRST_RUN_UP = 256
_LEAST_STRETCHES = 6
_JOINED = 1e-12  # of the largest log-ratio in that trial


class Abreast(Trials):
    """Not for the guard, which remembers more than beliefs."""

    def __init__(self, scenario: Scenario, trials: int) -> None:
        super().__init__(scenario, trials)
        self._run_up = _FIRST_RUN_UP

    def advance(self, evidence: Floats, speaking: Bools, noise: Floats) -> tuple[Floats, Floats]:
        draws: tuple[NDArray[Any], ...] = evidence, speaking, noise
        while (stretches := len(evidence) // self._run_up - 1) >= _LEAST_STRETCHES:
            if (history := self._in_stretches(draws, stretches)) is not None:
                rest, _ = super().advance(*(each[len(history) :] for each in draws))
                aside = np.zeros((len(evidence), len(self.scenario.agents)))
                return np.concatenate([history, rest]), aside
            self._run_up *= 2
        return super().advance(*draws)

    def _in_stretches(self, draws: tuple[NDArray[Any], ...], stretches: int) -> Floats | None:
        """The log-beliefs before each round that they cover, or None if they did not join."""
        length, trials = self._run_up, draws[0].shape[1]
        wide = Trials(self.scenario, stretches * trials)
        wide.pin(self.pins)
        wide.beliefs = np.pad(self.beliefs, [(0, (stretches - 1) * trials), (0, 0), (0, 0)])
        abreast = [_abreast(each, length, stretches + 1) for each in draws]
        run_up, _ = wide.advance(*(each[:, :-trials] for each in abreast))
        starts = wide.beliefs[trials:]
        history, _ = wide.advance(*(each[:, trials:] for each in abreast))
        ends = wide.beliefs[:-trials]
        shifts = (ends - starts)[:, :1] * self._keeps_shifts()
        gaps, sizes = (np.abs(each).max(axis=(1, 2)) for each in (starts + shifts - ends, ends))
        if (gaps > _JOINED * sizes).any():
            return None
        offsets = shifts.reshape(stretches - 1, trials, -1).cumsum(axis=0)
        history[:, trials:, 1:] += np.concatenate(offsets)
        self.beliefs = wide.beliefs[-trials:] + offsets[-1, :, None]
        in_turn = history[:-1].reshape(length, stretches, trials, -1).swapaxes(0, 1)
        return np.concatenate([run_up[:-1, :trials], *in_turn])

    def _keeps_shifts(self) -> bool:
        scenario = self.scenario
        return scenario.pooling == "geometric" and not scenario.forgetting and not self.pins


def _abreast(draws: NDArray[Any], length: int, pieces: int) -> NDArray[Any]:
    """From (rounds, trials, ...) to (length, pieces × trials, ...), with those innermost."""
    cut = draws[: pieces * length].reshape(pieces, length, *draws.shape[1:])
    laid = np.ascontiguousarray(np.moveaxis(cut, (0, 2), (-2, -1)))
    return np.moveaxis(laid.reshape(*laid.shape[:-2], pieces * draws.shape[1]), -1, 1)
