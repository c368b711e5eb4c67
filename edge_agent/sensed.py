"""A feed of real readings, in which the newest unused one counts, unless it has gone stale."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import lru_cache

from edge_agent.feed import Feed, order_of
from edge_agent.readings import Evidence, Hypotheses, Weigh
from fusion_core.arrays import Bools, Floats
from fusion_core.draws import BLOCK, participation_draws
from fusion_core.errors import InputError
from fusion_core.messages import Welcome

logger = logging.getLogger("fleetfuse")

_FRESH_SECONDS, _FRESH_PERIODS = 10.0, 3
_UNCHECKED = 8  # readings kept, since before the welcome a bad one cannot be told from a good one


class Sensed(Feed):
    """Any thread may `offer` a reading. It is weighed in that thread, so it delays no round.

    `hypotheses` are those of the agent's scenario, if it has one.
    """

    def __init__(
        self,
        name: str,
        weigh: Weigh,
        hypotheses: Hypotheses | None = None,
        *,
        participation: float = 1.0,
        seed: int = 1,
        max_age: float | None = None,
    ) -> None:
        self._weigh, self._own, self._max_age = weigh, hypotheses, max_age
        self._always = participation == 1
        self.welcome: Welcome | None = None
        self._unused: deque[tuple[float, Evidence]] = deque(maxlen=_UNCHECKED)
        self._lock = threading.Lock()
        self._closed = False

        @lru_cache(maxsize=1)
        def turns(block: int) -> Bools:
            return participation_draws(seed, name, block) < participation

        self._turns = turns
        self.wanted = threading.Event()
        """Set while a round is waiting for a reading."""
        self.ahead = False
        """Whether to want the next reading as soon as one is used."""
        self.on_change: Callable[[], None] = lambda: None
        """Called from any thread, when the agent should have another look."""
        self.on_skip: Callable[[InputError], None] = lambda error: logger.warning(
            "skipped a reading: %s", error
        )
        """Hears of a reading that turns out to be useless after it was offered."""
        self.advice = ""
        """Ends the notice that no reading comes."""
        self.used = 0
        self._wanted_since: float | None = None
        self._silences = 0

    @property
    def exhausted(self) -> bool:
        return self._closed and not self._unused

    def offer(self, reading: object) -> None:
        self._wanted_since = None
        evidence = self._weigh(reading)
        if self.welcome is not None:
            evidence(self.welcome.hypotheses)
        with self._lock:
            self._unused.append((time.monotonic(), evidence))
            waiting = self.wanted.is_set()
            self.wanted.clear()
        if waiting:
            self.on_change()

    def close(self) -> None:
        self._closed = True
        self.on_change()

    def join(self, welcome: Welcome) -> None:
        if self._own is not None:
            order_of(self._own, welcome.hypotheses)
        self.welcome = welcome

    def observe(self, number: int) -> Floats | None:
        with self._lock:
            evidence = self._newest()
            self._unused.clear()
            if evidence is None:
                self._notice_silence()
            else:
                self._wanted_since = None
            if evidence is None or self.ahead:
                self.wanted.set()
        self.used += evidence is not None
        return evidence

    def speaks(self, number: int) -> bool:
        assert self.welcome is not None
        if self._always or self.welcome.protocol == "synchronous":
            return True
        block, offset = divmod(number - 1, BLOCK)
        return bool(self._turns(block)[offset])

    def _usual_age(self) -> float:
        assert self.welcome is not None
        return max(_FRESH_SECONDS, _FRESH_PERIODS * self.welcome.period)

    def _notice_silence(self) -> None:
        """Each notice waits twice as long as the last, since a sensor may be quiet by nature."""
        now, since = time.monotonic(), self._wanted_since
        if since is None:
            self._wanted_since = now
        elif now - since > self._usual_age() * 2**self._silences:
            self._silences += 1
            logger.warning(
                "no reading has come for %.0f s, so the agent is absent%s", now - since, self.advice
            )

    def _newest(self) -> Floats | None:
        assert self.welcome is not None
        max_age = self._max_age or self._usual_age()
        for taken_at, evidence in reversed(self._unused):
            if (age := time.monotonic() - taken_at) > max_age:
                self.on_skip(InputError(f"it is {age:,.1f} s old, and --max-age is {max_age:g}"))
                break
            try:
                return evidence(self.welcome.hypotheses)
            except InputError as error:
                self.on_skip(error)
        return None
