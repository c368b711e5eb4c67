"""A run over time, averaged into a few hundred bins, so that a report's size is bounded."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.rules import UNKNOWN, PinMask, Policy, decide
from fusion_core.runlog import Block
from impact_analysis.analysis import Analysis, Examination
from impact_analysis.analysis.expectation import Expectation
from impact_analysis.analysis.steps import replays_of
from impact_analysis.evidence import admitted, with_evidence_in_columns
from impact_analysis.theory.fleet import Fleet
from impact_analysis.theory.mean import MeanPath
from impact_analysis.view import View

_BINS = 500
_LONGEST_STRETCH = 2**16  # rounds of the theory's path that are held at once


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
        theory=np.where(limited, np.nan, theory.sums() / sizes),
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
        self._path, self._sums = MeanPath(opening), np.zeros(bins.count)
        self._first, self._state, self._policy = 0, UNKNOWN, Policy()
        self._fleets: dict[Policy, tuple[Fleet, PinMask]] = {}

    def follow(self, block: Block, states: Ints) -> None:
        for row in np.flatnonzero(np.diff(states, prepend=UNKNOWN)).tolist():
            if (states[row], block.policy) != (self._state, self._policy):
                self._advance_to(int(block.numbers[row]))
                self._state, self._policy = int(states[row]), block.policy
                if block.rebuilt is not None and not row:
                    self._path = MeanPath(block.rebuilt)

    def sums(self) -> Floats:
        """For each bin, or NaN if the theory does not hold."""
        self._advance_to(int(self._bins.edges[-1]))
        return self._sums if self._expectation.holds else self._sums * np.nan

    def _advance_to(self, number: int) -> None:
        start, self._first = self._first, number
        if self._state == UNKNOWN or not self._expectation.holds:
            return
        d = self._expectation.informativeness(self._state).mean
        if self._policy not in self._fleets:
            heard = self._policy.in_effect()
            fleet = self._expectation.fleet.under(heard)
            self._fleets[self._policy] = fleet, PinMask.of(heard.pins, *d.shape)
        stop = min(number, int(self._bins.edges[-1]))
        for first in range(start, stop, _LONGEST_STRETCH):
            numbers = np.arange(first, min(first + _LONGEST_STRETCH, stop))
            path = self._path.advance(len(numbers), *self._fleets[self._policy], d, self._state)
            rows, where, starts = self._bins.locate(numbers)
            self._sums[where] += np.add.reduceat(_margin(path)[rows], starts)


def _margin(log_ratios: Floats) -> Floats:
    return np.asarray(log_ratios.sum(axis=1) / (log_ratios.shape[1] - 1))
