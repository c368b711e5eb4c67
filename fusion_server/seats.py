"""An agent's place at the server: one vote a round, whose evidence counts exactly once.

A hello unseats nobody, because it may be a late one from an agent that has since died. A life
takes the seat with its first uplink in time. So a restart needs no timeout, and two agents of one
name show themselves by taking turns, upon which the newer one is refused.

Under the symmetric protocol an uplink ψ of round i may build on the wrong prior: the agent missed
its downlink, or has restarted. Let s be the last round in which this life was fused, and b what the
agent then went on from: the fused belief λ_s if its anchor is s, and otherwise its own ψ_s. Its new
evidence is ψ − β^(i−s) b. The repair puts that on λ_s, or on λ_(i−1) if the seat has changed hands.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from fusion_core.arrays import Floats
from fusion_core.messages import Uplink
from fusion_core.rules import fade, normalise

_MOST_LIVES = 8


@dataclass(slots=True, eq=False)
class Life:
    id: int
    first_heard: int
    last_heard: int
    sent: Floats
    """ψ_s, as it arrived."""
    fused: Floats
    """λ_s."""
    fused_in: int | None = None
    refused: bool = False


class Seat:
    def __init__(self, index: int, name: str) -> None:
        self.index, self.name = index, name
        self.voted_in = 0
        self.founders: deque[int] = deque(maxlen=_MOST_LIVES)
        """The lives that were there before round 1 closed, whose anchor is therefore 0."""
        self._lives: dict[int, Life] = {}

    def known(self, life: int) -> Life | None:
        return self._lives.get(life)

    def hear(self, uplink: Uplink, hypotheses: int) -> Life:
        """Note an uplink that came in time."""
        life = self._lives.get(uplink.life)
        if life is None:
            if len(self._lives) == _MOST_LIVES:
                del self._lives[min(self._lives.values(), key=lambda old: old.last_heard).id]
            nothing = np.zeros(hypotheses)
            life = self._lives[uplink.life] = Life(uplink.life, uplink.round, 0, nothing, nothing)
            life.fused_in = 0 if life.id in self.founders else None
        life.last_heard = uplink.round
        return life

    def intruder(self, life: Life) -> Life | None:
        """The newer of two lives, if another was heard between two rounds of this one."""
        for other in self._lives.values():
            if life.first_heard < other.last_heard < life.last_heard and not other.refused:
                return next(
                    each for each in reversed(self._lives.values()) if each in (life, other)
                )
        return None

    def repair(
        self, life: Life, uplink: Uplink, belief: Floats, previous: Floats, forgetting: float
    ) -> tuple[int, Floats]:
        """The anchor and the belief to fuse. `previous` is λ_(i−1). Call it before the vote."""
        if uplink.anchor == life.fused_in == self.voted_in:
            return uplink.anchor, belief
        age = uplink.round - (life.fused_in or 0)
        base = life.fused if uplink.anchor == life.fused_in else life.sent
        evidence = belief - fade(base, forgetting, age)
        if life.fused_in == self.voted_in:
            return self.voted_in, normalise(evidence + fade(life.fused, forgetting, age))
        return uplink.round - 1, normalise(evidence + fade(previous, forgetting))
