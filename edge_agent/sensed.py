"""A feed of real readings, in which the newest unused one counts."""

import threading
from collections import deque
from collections.abc import Callable
from functools import lru_cache

from edge_agent.feed import Feed, order_of
from edge_agent.readings import Evidence, Weigh
from fusion_core.arrays import Bools, Floats, Ints
from fusion_core.draws import BLOCK, participation_draws
from fusion_core.errors import InputError, RunError, listing
from fusion_core.messages import Welcome


class Sensed(Feed):
    """Any thread may `offer` a reading. It is weighed in that thread, so it delays no round.

    `hypotheses` are those of the agent's scenario, if it has one.
    """

    def __init__(
        self,
        name: str,
        weigh: Weigh,
        hypotheses: tuple[str, ...] | None = None,
        *,
        participation: float = 1.0,
        seed: int = 1,
    ) -> None:
        self._weigh, self._own = weigh, hypotheses
        self._fleet: tuple[str, ...] | None = None
        self._newest: deque[Evidence] = deque(maxlen=1)
        self._closed = False
        self._always = participation == 1
        self._synchronous = False

        @lru_cache(maxsize=1)
        def turns(block: int) -> Bools:
            return participation_draws(seed, name, block) < participation

        self._turns = turns
        self.wanted = threading.Event()
        """Set while a round is waiting for a reading."""
        self.on_change: Callable[[], None] = lambda: None
        """Called from any thread, when the agent should have another look."""
        self.on_mismatch: Callable[[InputError], None] = lambda _error: None
        """Hears of a reading that was offered before the fleet's hypotheses were known."""
        self.used = 0

    @property
    def exhausted(self) -> bool:
        return self._closed and not self._newest

    def offer(self, reading: object) -> None:
        evidence = self._weigh(reading)
        if self._fleet is not None:
            _order(evidence.hypotheses, self._fleet)
        self._newest.append(evidence)
        if self.wanted.is_set():
            self.wanted.clear()
            self.on_change()

    def close(self) -> None:
        self._closed = True
        self.on_change()

    def join(self, welcome: Welcome) -> None:
        if self._own is not None:
            order_of(self._own, welcome.hypotheses)
        self._fleet, self._synchronous = welcome.hypotheses, welcome.protocol == "synchronous"

    def observe(self, number: int) -> Floats | None:
        if not self._newest:
            self.wanted.set()
        if not self._newest:  # again, since one may have come just before the event was set
            return None
        evidence = self._newest.pop()
        try:
            order = _order(evidence.hypotheses, self._fleet)
        except InputError as error:
            self.on_mismatch(error)
            return self.observe(number)
        self.used += 1
        return evidence.values[order]

    def speaks(self, number: int) -> bool:
        block, offset = divmod(number - 1, BLOCK)
        return self._always or self._synchronous or bool(self._turns(block)[offset])


@lru_cache(maxsize=8)
def _order(own: tuple[str, ...], fleet: tuple[str, ...]) -> Ints:
    try:
        return order_of(own, fleet)
    except RunError:
        raise InputError(
            f"the scores are for {listing(own)}, but the fleet's hypotheses are {listing(fleet)}"
        ) from None
