"""From the tests' scores to who is set aside, and to the beliefs that are pooled."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import get_args

import numpy as np

from fusion_core.arrays import Bools, Floats, Ints
from fusion_core.guard.bursts import Bursts
from fusion_core.guard.contradiction import Contradiction
from fusion_core.guard.deafness import Deafness
from fusion_core.guard.erratic import Erratic
from fusion_core.guard.relapse import Relapse
from fusion_core.guard.restraint import Restraint
from fusion_core.guard.testimony import HIGHEST, Testimony
from fusion_core.rules import Aside, Reason, fade

# An agent's doubt is the sum of its deaf and its erratic score. Bursts count as erratic.
_NO_VOTE = 5.0  # of the doubt without the bursts, which depend on the vote
_SET_ASIDE = 20.0  # of the doubt and the contradiction together
_BORNE_OUT = 8.0  # of the scores other than the erratic test's own
_TAKEN_BACK = 10.0  # of each of them
_EVER_ERRATIC, _LASTING = 15.0, 40.0  # scores that short bursts do not reach
_UNDER_HALF = 0.5 - 1e-9
_REASONS: tuple[Reason, ...] = get_args(Reason)


@dataclass(frozen=True)
class Ruling:
    """What to pool. Whatever the guard has no cause to change is as it came, bit for bit."""

    previous: Floats  # (..., hypotheses)
    beliefs: Floats  # (..., agents, hypotheses)
    heard: Bools  # (..., agents)
    rebuilt: Bools  # (...)
    """Whether an agent was just set aside, so that `previous` is now free of its evidence."""
    limits: Floats  # (..., agents)
    """The nats that an uplink's evidence was cut to; infinite where it was not."""
    rebased: Bools  # (..., agents)
    """Whose evidence was moved onto `previous`, because its prior dates from before a rebuild."""


class Guard:
    """It follows one fleet, or as many side by side as `priors` has leading axes.

    `priors` (..., agents, hypotheses) holds the fused belief of each agent's last uplink. The
    agents in `aside` start with the highest score, and must earn their way back.
    """

    def __init__(self, priors: Floats, forgetting: float, aside: Iterable[Aside] = ()) -> None:
        self._forgetting = forgetting
        self._priors = priors.T.copy()
        shape = self._priors.shape
        self._deafness, self._erratic = Deafness(shape), Erratic(shape, forgetting)
        self._contradiction, self._restraint = Contradiction(shape), Restraint(shape, forgetting)
        self._bursts, self._relapse = Bursts(shape[1:]), Relapse(shape[1:])
        self._spoke: Bools = np.zeros(shape[1:], bool)
        self._stale: Bools = np.zeros(shape[1:], bool)  # its prior dates from before a rebuild
        self._aside: Bools = np.zeros(shape[1:], bool)
        self._reasons: Ints = np.zeros(shape[1:], np.int64)
        for entry in aside:
            self._aside[entry.agent] = True
            self._reasons[entry.agent] = _REASONS.index(entry.reason)
        self._suspect, self._voteless = self._aside.copy(), self._aside.copy()
        self._contradiction.score += HIGHEST * self._aside

    @property
    def aside(self) -> Bools:
        """(..., agents)"""
        return self._aside.T

    def docket(self) -> tuple[Aside, ...]:
        """Who is set aside, and which test found the most against each. For a single fleet."""
        agents = self._aside.nonzero()[0].tolist()
        return tuple(Aside(k, _REASONS[self._reasons[k]]) for k in agents)

    def review(
        self, previous: Floats, beliefs: Floats, heard: Bools, gaps: Ints, weights: Floats
    ) -> Ruling:
        """Judge one round. The arguments are those of a pooling rule, and `gaps` (..., agents).

        A gap is how many rounds an uplink is past its anchor, and 0 without an uplink.
        """
        weights = weights.reshape(-1, *[1] * (previous.ndim - 1))
        priors, said = self._hear(previous.T, beliefs.T, heard.T, gaps.T)
        newly = self._rule(said, weights)
        limits = self._restraint.limit(said, self._contradiction.witnesses)
        evidence = np.maximum(said.evidence, -limits)

        rebuilt, kept = np.asarray(newly.any(axis=0)), said.heard & ~self._aside
        if rebuilt.any():
            previous = np.where(rebuilt, self._restraint.strike(newly), previous.T).T
        self._restraint.enter(evidence * (kept * weights))
        rebased = kept & (rebuilt | (self._stale & (gaps.T > 1)))
        self._stale = (self._stale | rebuilt) & ~self._spoke
        limits[self._aside] = np.inf
        if (changed := rebased | (limits < np.inf)).any():
            priors = np.where(rebased, fade(previous.T, self._forgetting)[:, None], priors)
            beliefs = np.where(changed, priors + evidence, beliefs.T).T
        return Ruling(previous, beliefs, kept.T, rebuilt.T, limits.T, rebased.T)

    def _hear(
        self, previous: Floats, beliefs: Floats, heard: Bools, gaps: Ints
    ) -> tuple[Floats, Testimony]:
        """Each agent's prior, faded to this round, and what its belief adds to that."""
        previous, span = previous[:, None], np.ones(heard.shape)
        np.copyto(self._priors, previous, where=self._spoke)
        self._spoke = gaps > 0
        priors = fade(previous, self._forgetting)
        if (lagging := gaps > 1).any():
            left = (1 - self._forgetting) ** gaps
            priors = np.where(lagging, left * self._priors, priors)
            summed = (1 - left) / self._forgetting if self._forgetting > 1e-9 else gaps
            span = np.where(lagging, summed, span)
        beliefs = np.ascontiguousarray(beliefs)
        evidence = (beliefs - priors) * heard
        evidence -= evidence.max(axis=0)
        return priors, Testimony(heard, span, beliefs, evidence, evidence / span)

    def _scores(self, said: Testimony, weights: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        deaf, erratic = self._deafness.weigh(said), self._erratic.weigh(said)
        # Once an agent is left out, the belief moves away and its lie looks more like evidence.
        self._voteless = (deaf + erratic > _NO_VOTE) | (self._voteless & self._aside)
        peers = self._contradiction
        contrary = peers.weigh(said, weights * ~self._voteless, self._aside)
        self._bursts.drop((erratic > _EVER_ERRATIC) | (deaf + erratic + contrary > _LASTING))
        bursts = self._bursts.weigh(said.heard, self._erratic.won, peers.at_odds, peers.vote_moved)
        return deaf, erratic, bursts, contrary

    def _rule(self, said: Testimony, weights: Floats) -> Bools:
        """Set agents aside and take them back. Give those that were just set aside."""
        deaf, erratic, bursts, contrary = self._scores(said, weights)
        erratic = np.maximum(erratic, bursts)
        doubt = deaf + erratic
        uncleared = self._suspect & (np.maximum(doubt, contrary) > _TAKEN_BACK)
        held = self._relapse.holds(said.heard, self._suspect, doubt > _TAKEN_BACK)
        # A poor but honest classifier is erratic too, and may be the only one that can see.
        borne_out = self._suspect | (np.maximum(deaf + bursts, contrary) > _BORNE_OUT)
        aside = self._suspect = uncleared | held | (borne_out & (doubt + contrary > _SET_ASIDE))
        if ((aside * weights).sum(axis=0) >= _UNDER_HALF).any():
            guilty = self._voteless | self._contradiction.dissenting
            aside = _under_half(aside, 2 * guilty + self._aside, weights)
        newly: Bools = aside & ~self._aside
        self._aside = aside
        if newly.any():
            self._reasons = np.where(newly, np.argmax([deaf, erratic, contrary], 0), self._reasons)
        return newly


def _under_half(suspects: Bools, ranks: Ints, weights: Floats) -> Bools:
    """As many suspects as weigh less than half, by rank and then the lightest first."""
    weights = np.broadcast_to(weights, suspects.shape)
    order = np.lexsort((weights, -ranks, weights >= _UNDER_HALF), axis=0)
    fits = np.take_along_axis(suspects * weights, order, axis=0).cumsum(axis=0) < _UNDER_HALF
    chosen = np.empty_like(suspects)
    np.put_along_axis(chosen, order, fits, axis=0)
    return suspects & chosen
