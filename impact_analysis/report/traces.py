"""A run over time, averaged into a few hundred bins, so that a report's size is bounded."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.rules import UNKNOWN, PinMask, Policy, decide
from fusion_core.runlog import Block
from impact_analysis.analysis import Analysis, Examination
from impact_analysis.analysis.replays import PinnedReplays
from impact_analysis.evidence import with_evidence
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
    spoke: Floats  # (bins, agents)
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
    stretches: list[tuple[int, int, Policy]] = []  # first round, state and policy
    times: list[int] = []
    for block, unpinned in _with_unpinned_beliefs(view, analysis):
        states = np.where(block.truth == UNKNOWN, decide(unpinned).clip(0), block.truth)
        for row in np.flatnonzero(np.diff(states, prepend=UNKNOWN)).tolist():
            if not stretches or stretches[-1][1:] != (states[row], block.policy):
                stretches.append((int(block.numbers[row]), int(states[row]), block.policy))
        rows, where, starts = bins.locate(block.numbers)
        if not len(where):
            continue
        times = [*(times or block.times[rows])[:1], block.times[rows][-1]]
        fused = block.fused[rows]
        own = _margin(np.take_along_axis(fused, states[rows, None], axis=1) - fused)
        belief[where] += np.add.reduceat(np.exp(fused), starts)
        truth[where] += np.add.reduceat(np.eye(hypotheses + 1)[block.truth[rows]], starts)
        spoke[where] += np.add.reduceat(block.spoke[rows], starts, dtype=float)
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
        theory=_theory(stretches, bins, examination) / sizes,
        spoke=spoke / sizes[:, None],
        start=int(times[0]),
        end=int(times[-1]),
    )


def _with_unpinned_beliefs(view: View, analysis: Analysis) -> Iterator[tuple[Block, Floats]]:
    """The replay is spared where no round lacks a truth, or no pin can have left a mark."""
    if analysis.labelled_rounds == analysis.rounds or not (analysis.pinned or view.is_partial):
        return ((block, block.fused) for block in view.blocks())
    replays = PinnedReplays(view.log.scenario, view.log.start)
    blocks = with_evidence(view.blocks(), view.log.scenario, view.log.start)
    return ((block, replays.advance(block, evidence)[:, -1]) for block, evidence in blocks)


class _Bins:
    def __init__(self, first: int, rounds: int) -> None:
        self.count = min(_BINS, rounds)
        self.edges: Ints = first + np.arange(self.count + 1) * rounds // self.count

    def locate(self, numbers: Ints) -> tuple[slice, Ints, Ints]:
        """Of consecutive rounds: those in some bin, the bins they touch, and where each starts."""
        rows = slice(*numbers.searchsorted(self.edges[[0, -1]]))
        touched = self.edges.searchsorted(numbers[rows], side="right") - 1
        return rows, *np.unique(touched, return_index=True)


def _theory(
    stretches: list[tuple[int, int, Policy]], bins: _Bins, examination: Examination
) -> Floats:
    expectation = examination.expectation
    size = len(expectation.scenario.agents), len(expectation.scenario.hypotheses)
    path, sums, end = MeanPath(size[1]), np.zeros(bins.count), int(bins.edges[-1])
    policies = {policy for _, _, policy in stretches}
    fleets = {p: (expectation.fleet.under(p), PinMask.of(p.pins, *size)) for p in policies}
    stops = [*(min(start, end) for start, _, _ in stretches[1:]), end]
    for (start, state, policy), stop in zip(stretches, stops, strict=True):
        for first in range(start, stop, _LONGEST_STRETCH):
            numbers = np.arange(first, min(first + _LONGEST_STRETCH, stop))
            d = expectation.informativeness(state).mean
            margins = _margin(path.advance(len(numbers), *fleets[policy], d, state))
            rows, where, starts = bins.locate(numbers)
            sums[where] += np.add.reduceat(margins[rows], starts)
    return sums


def _margin(log_ratios: Floats) -> Floats:
    return np.asarray(log_ratios.sum(axis=1) / (log_ratios.shape[1] - 1))
