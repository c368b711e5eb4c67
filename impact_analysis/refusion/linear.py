"""Many rounds of geometric pooling at once, with no guard.

Each round's fused belief is then linear in earlier ones. So guess that it never moves, and put all
the rounds through the rules side by side. Where a round's result differs from the guess, later
rounds would have inherited a share of the difference, and a banded system adds those shares up.
That corrects the guess, and the rules then check it.
"""

from dataclasses import dataclass

import numpy as np

from fusion_core.arrays import Bools, Floats, Ints
from fusion_core.pooling import geometric
from fusion_core.rules import PinMask, adapt, normalise
from fusion_core.scenario import Scenario
from impact_analysis.recurrence import powers, solve, summed
from impact_analysis.refusion.stretch import Stretch

_ROUNDING = 1e-12  # relative
_MOST_CORRECTIONS = 2  # one is enough, unless rounding hid small beliefs behind vast ones


@dataclass(frozen=True)
class Solution:
    fused: Floats  # (rounds, hypotheses)
    beliefs: Floats  # (rounds, agents, hypotheses), up to a constant, whether spoken or not
    bases: Ints
    """(rounds, agents): the row whose fused belief each belief builds on, or −1 for its prior."""


def solve_stretch(stretch: Stretch, scenario: Scenario, before: Floats, priors: Floats) -> Solution:
    """It goes on from the fused belief `before`, and from the agents' own `priors`."""
    rounds, agents, hypotheses = stretch.evidence.shape
    forgetting, rows = scenario.forgetting, np.arange(rounds)[:, None]
    weights = stretch.policy.weights_or(scenario.weights)
    mask = PinMask.of(stretch.policy.pins, agents, hypotheses)

    renewed = np.ones((rounds, agents), bool)  # whose prior is the fused belief of the row before
    if scenario.protocol == "symmetric":
        renewed[1:] = stretch.spoke[:-1] | stretch.reborn[1:]
    bases = np.maximum.accumulate(renewed * rows) - 1
    gaps = rows - bases
    left = powers(1 - forgetting, gaps) * (bases >= 0)
    own = stretch.evidence.copy()
    own[0] = adapt(priors, own[0], forgetting)
    if not renewed.all():
        own = _carried(own, (1 - forgetting) * ~renewed)

    heard = stretch.spoke | mask.always_heard
    shares = _inheritance(stretch.spoke & ~mask.pinned & (bases >= 0), gaps, left * weights)
    shares[:-1, 1] += (1 - forgetting) * (1 - heard[1:] @ weights)  # in place of the absent

    fused = np.tile(before, (rounds, 1))
    for corrections in range(_MOST_CORRECTIONS + 1):
        beliefs = left[..., None] * fused.take(bases, axis=0) + own
        previous, said = np.vstack([before, fused[:-1]]), mask.apply(beliefs, stretch.spoke)[0]
        missed = normalise(geometric.pool(previous, said, heard, weights, forgetting)) - fused
        # Beside a vast pin, even the first guess would pass for right, and lose the evidence.
        right = corrections > 0 and (abs(missed) <= _ROUNDING * (1 - fused)).all()
        if right or corrections == _MOST_CORRECTIONS:
            break
        fused = normalise(fused + solve(-shares, missed.T).T)
    return Solution(fused, beliefs, bases)


def _carried(evidence: Floats, kept: Floats) -> Floats:
    """Each agent's evidence, with the share `kept` (rounds, agents) of its sum a round before."""
    feedback = np.zeros((kept.size, 2))
    feedback[:-1, 1] = -kept.T.ravel()[1:]  # the agents' series, end to end
    series = evidence.T
    return solve(feedback, series.reshape(len(series), -1)).reshape(series.shape).T


def _inheritance(uplinks: Bools, gaps: Ints, shares: Floats) -> Floats:
    """How much of each row's fused belief these uplinks return, (rounds, rounds later)."""
    row, gap = uplinks.nonzero()[0], gaps[uplinks]
    width = gap.max(initial=1) + 1
    return summed((row - gap) * width + gap, shares[uplinks], (len(gaps), width))
