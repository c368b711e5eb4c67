"""Whether an agent and its peers can be looking at the same state.

A *track* follows some evidence through changes of state: it is the score of the best sequence of
states that ends in each hypothesis, where a change has a fixed cost. Two questions are kept apart.

Who would be to blame? The agents vote with their own tracks, by weight, for the hypothesis that
the fewest reject. Loudness buys no votes, and an agent that cannot tell two hypotheses apart
abstains between them. Those who reject the winner dissent, and the rest are witnesses.

Is there a conflict at all? After a change of state the vote lags, and the quickest agents dissent.
So a dissenter is charged only the log-likelihood ratio of "it and the witnesses each have a state
of their own" against "they share one", over the same rounds. That grows at the lesser of the two
sides' informativeness. It stays at 0 if the witnesses are blind to the dispute, and a change that
both sides see lowers it.
"""

import numpy as np

from fusion_core.arrays import Bools, Floats
from fusion_core.guard.freshness import Freshness
from fusion_core.guard.testimony import HIGHEST, Testimony
from fusion_core.models import DEFAULT_CAP

_CHANGE = 8.0  # nats: the cost of a change of state
_DECISIVE = _CHANGE / 2  # the most that one uplink counts, so that none turns a track alone
_REJECTED = 3.0
_FADE = 0.002  # a round, so that an agent that has gone silent loses its vote
_CALM = 8  # the uplinks without dissent that make a witness
_MINORITY = 0.4  # where more of the weight dissents, the fleet is divided and nobody is charged
_AT_ODDS = 1.0  # of the score
_TIE = 1e-9


class Contradiction:
    def __init__(self, shape: tuple[int, ...]) -> None:
        hypotheses, *fleet = shape
        self._freshness = Freshness(shape, _DECISIVE)
        # Of each agent's own evidence, of its witnesses', and of both.
        self._tracks = np.zeros((hypotheses, 3, *fleet))
        self._unrest: Floats = np.zeros(fleet)
        self._shouting: Bools = np.zeros(fleet, bool)
        self.score: Floats = np.zeros(fleet)
        self.dissenting: Bools = np.zeros(fleet, bool)
        self.witnesses: Bools = np.zeros(fleet, bool)
        self._winners: Bools = np.ones((hypotheses, 1, *fleet[1:]), bool)
        self.vote_moved: Bools = ~self._winners[0]

    @property
    def at_odds(self) -> Bools:
        """Who dissents, or lately did, against witnesses that can see the difference."""
        return (self._unrest > 0) & (self.score > _AT_ODDS)

    def weigh(self, said: Testimony, votes: Floats, aside: Bools) -> Floats:
        """Being set aside costs no vote, so that a wrong ruling cannot lock itself in."""
        winners = self._vote(votes)
        self.vote_moved = ~np.asarray((winners & self._winners).any(axis=0))
        self._winners = winners
        self.dissenting = ~np.asarray((winners & (self._tracks[:, 0] >= -_REJECTED)).any(axis=0))
        self._unrest = np.where(self.dissenting, _CALM, self._unrest - said.heard)
        self.witnesses = (self._unrest <= 0) & (votes > 0) & ~aside

        own = np.maximum(said.rate, -_DECISIVE)
        peers = self._peers(said, own * (self.witnesses * np.minimum(len(votes) * votes, 1)))
        tracks = self._tracks
        tracks[:, 0] += own
        tracks[:, 1] += peers
        tracks[:, 2] += own + peers
        fits = tracks.max(axis=0)
        tracks -= fits
        np.maximum(tracks, -_CHANGE, out=tracks)
        tracks[:, 0] *= 1 - _FADE

        conflict = (fits[0] + fits[1] - fits[2]).clip(-_DECISIVE, _DECISIVE)
        charged = self.dissenting & ((votes * self.dissenting).sum(axis=0) < _MINORITY - _TIE)
        score = np.where(charged, self.score + conflict, said.forgiven(self.score))
        self.score = score.clip(0, HIGHEST)
        return self.score

    def _vote(self, votes: Floats) -> Bools:
        """The hypotheses that have the most support, (hypotheses, 1, ...)."""
        support = (np.exp(self._tracks[:, 0] / 2) * votes).sum(axis=1, keepdims=True)
        return np.asarray(support >= support.max(axis=0) - _TIE)

    def _peers(self, said: Testimony, witnessed: Floats) -> Floats:
        """The evidence of each agent's witnesses, which do not include the agent itself.

        It counts in full against an agent that says more than a fitted model ever does.
        """
        shouts = said.rate.min(axis=0) < -1.001 * DEFAULT_CAP
        self._shouting = shouts | (self._shouting & ~said.heard)
        fresh = witnessed * self._freshness.weigh(said)
        return np.where(self._shouting, _of_the_others(witnessed), _of_the_others(fresh))


def _of_the_others(evidence: Floats) -> Floats:
    total: Floats = evidence.sum(axis=1, keepdims=True)
    return total - evidence
