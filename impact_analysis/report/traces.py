"""A run over time, averaged into a few hundred bins, so that a report's size is bounded."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.rules import UNKNOWN, PinMask, Policy, decide
from fusion_core.runlog import Block
from impact_analysis.analysis import Analysis, Examination
from impact_analysis.analysis.expectation import Expectation
from impact_analysis.analysis.steps import replays_of
from impact_analysis.evidence import admitted, with_evidence_in_columns
from impact_analysis.theory.mean import MeanPath, MeanStep
from impact_analysis.view import View

_BINS = 500
_STEPS_KEPT = 16


@dataclass(frozen=True)
class Traces:
    """The *margin* is the log-ratio of the truth, averaged over the wrong hypotheses.

    Where the truth is not known, the fleet's decision with nobody pinned stands in for it.
    """

    edges: Floats  # (bins + 1,), in rounds
    belief: Floats  # (bins, hypotheses)
    truth: Ints  # (bins,): the commonest, or UNKNOWN
    margin: Floats
    lowest: Floats
    highest: Floats
    theory: Floats
    """NaN where it does not hold."""
    spoke: Floats  # (bins, agents)
    aside: Floats  # (bins, agents)
    start: int
    end: int
    """Unix microseconds."""


def trace(view: View, examination: Examination) -> Traces:
    analysis, scenario = examination.analysis, view.log.scenario
    agents, hypotheses = len(scenario.agents), len(scenario.hypotheses)
    bins = _Bins(analysis.first_round, analysis.rounds)
    belief, truth = np.zeros((bins.count, hypotheses)), np.zeros((bins.count, hypotheses + 1))
    spoke, margin = np.zeros((bins.count, agents)), np.zeros(bins.count)
    lowest, highest = np.full(bins.count, np.inf), np.full(bins.count, -np.inf)
    aside, limited = np.zeros((bins.count, agents)), np.zeros(bins.count, bool)
    theory = _Theory(view.log.start.fused, bins, examination.expectation)
    times: list[int] = []
    for block, unpinned in _with_unpinned_beliefs(view, analysis):
        states = np.where(block.truth == UNKNOWN, decide(unpinned).clip(0), block.truth)
        theory.follow(block, states)
        rows, where, starts = bins.locate(block.numbers)
        if not len(where):
            continue
        times = [*(times or block.times[rows])[:1], block.times[rows][-1]]
        fused = block.fused[rows]
        own = _margin(np.take_along_axis(fused, states[rows, None], axis=1) - fused)
        belief[where] += np.add.reduceat(np.exp(fused), starts)
        truth[where] += np.add.reduceat(np.eye(hypotheses + 1)[block.truth[rows]], starts)
        spoke[where] += np.add.reduceat(block.spoke[rows], starts, dtype=float)
        aside[where] += np.diff(starts, append=len(fused))[:, None] * block.aside
        limited[where] |= np.logical_or.reduceat(block.limited[rows].any(axis=1), starts)
        margin[where] += np.add.reduceat(own, starts)
        lowest[where] = np.minimum(lowest[where], np.minimum.reduceat(own, starts))
        highest[where] = np.maximum(highest[where], np.maximum.reduceat(own, starts))

    sizes, commonest = np.diff(bins.edges), truth.argmax(axis=1)
    return Traces(
        edges=bins.edges.astype(float) - 0.5,
        belief=belief / sizes[:, None],
        truth=np.where(commonest == hypotheses, UNKNOWN, commonest),
        margin=margin / sizes,
        lowest=lowest,
        highest=highest,
        theory=np.where(limited, np.nan, theory.sums / sizes),
        spoke=spoke / sizes[:, None],
        aside=aside / sizes[:, None],
        start=int(times[0]),
        end=int(times[-1]),
    )


def _with_unpinned_beliefs(view: View, analysis: Analysis) -> Iterator[tuple[Block, Floats]]:
    """The replay is spared where no round lacks a truth, or no pin can have left a mark."""
    if analysis.labelled_rounds == analysis.rounds or not (analysis.pinned or view.is_partial):
        return ((block, block.fused) for block in view.blocks())
    replays = replays_of(view.log.scenario, view.log.start)
    blocks = with_evidence_in_columns(view.blocks(), view.log.scenario, view.log.start)
    return ((block, replays.advance(block, admitted(block, e))[:, -1]) for block, e in blocks)


class _Bins:
    def __init__(self, first: int, rounds: int) -> None:
        self.count = min(_BINS, rounds)
        self.edges: Ints = first + np.arange(self.count + 1) * rounds // self.count

    def locate(self, numbers: Ints) -> tuple[slice, Ints, Ints]:
        """Of consecutive rounds: those in some bin, the bins they touch, and where each starts."""
        rows = slice(*numbers.searchsorted(self.edges[[0, -1]]))
        touched = self.edges.searchsorted(numbers[rows], side="right") - 1
        return rows, *np.unique(touched, return_index=True)


class _Theory:
    """The mean margin, stretch by stretch of one state and policy.

    It starts from the belief that the log opens with, which is not uniform if its start was
    archived.
    """

    def __init__(self, opening: Floats, bins: _Bins, expectation: Expectation) -> None:
        self._bins, self._expectation = bins, expectation
        self._agents = len(expectation.scenario.agents)
        self._path = MeanPath(opening, self._agents)
        self._step = lru_cache(_STEPS_KEPT)(self._step_under)
        self.sums = np.full(bins.count, 0.0 if expectation.holds else np.nan)
        """For each bin, or NaN if the theory does not hold."""

    def follow(self, block: Block, states: Ints) -> None:
        if not self._expectation.holds:
            return
        if block.rebuilt is not None:
            self._path = MeanPath(block.rebuilt, self._agents)
        changes = np.flatnonzero(np.diff(states, prepend=UNKNOWN))
        lengths = np.diff(changes, append=len(states))
        paths = [
            self._path.advance(rounds, self._step(block.policy, state), state)
            for rounds, state in zip(lengths.tolist(), states[changes].tolist(), strict=True)
        ]
        rows, where, starts = self._bins.locate(block.numbers)
        self.sums[where] += np.add.reduceat(_margin(np.concatenate(paths))[rows], starts)

    def _step_under(self, policy: Policy, state: int) -> MeanStep:
        d, heard = self._expectation.informativeness(state).mean, policy.in_effect()
        return MeanStep(self._expectation.fleet.under(heard), PinMask.of(heard.pins, *d.shape), d)


def _margin(log_ratios: Floats) -> Floats:
    return np.asarray(log_ratios.sum(axis=1) / (log_ratios.shape[1] - 1))
