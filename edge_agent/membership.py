"""Joining a fleet, joining it again after the server restarts, and noticing when a path is broken.

A hello always carries a life that has not been used yet. If the welcome shows a new server, the
agent starts that life afresh. If not, the welcome only confirms that the agent is heard. A message
of an earlier run can therefore cause a hello, but nothing else.

A broker drops what its ACL forbids without a word, so only an answer shows that a path works. An
agent that has been speaking asks for one now and then. A silent agent sends nothing.
"""

import logging
import math

from fusion_core.errors import quote
from fusion_core.messages import Hello, Welcome, random_id
from fusion_core.node import Publication
from fusion_core.topics import Topics

logger = logging.getLogger("fleetfuse")

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.15, 3.0
_WORRY_SECONDS = 5.0
_CONFIRM_SECONDS = 10.0
_TELLING_UPLINKS = 5


class Membership:
    def __init__(self, name: str, topics: Topics) -> None:
        self._name, self._topics = name, topics
        self.welcome: Welcome | None = None
        self.next_life = random_id()
        self.worry = ""
        """What is wrong, if anything."""
        self._hello_at = self._deaf_at = math.inf
        self._said_hello_at = self._sign_at = -math.inf
        self._asking_since: float | None = None
        self._retry_after = FIRST_RETRY_SECONDS
        self._silence = _WORRY_SECONDS  # so long without a call is too long
        self._called = self._deaf = self._unfused = False
        self._uplinks: list[int] = []  # the first few rounds spoken in since the last welcome

    @property
    def wake_at(self) -> float:
        return min(self._hello_at, self._deaf_at)

    def connect(self, now: float) -> None:
        self._asking_since, self._retry_after, self._deaf = None, FIRST_RETRY_SECONDS, False
        self._hello_at, self._deaf_at = now, now + self._silence

    def hear_round(self, now: float) -> None:
        """Our own server has called."""
        self._sign_at, self._deaf_at, self._deaf = now, now + self._silence, False
        self._called = True

    def hear_stranger(self, now: float) -> None:
        """A server that has not welcomed us has called."""
        if now - self._sign_at > self._silence:
            self._asking_since = None  # until now, there was nobody to answer
        self._sign_at = now
        self._hello_at = min(self._hello_at, self._said_hello_at + 2 * FIRST_RETRY_SECONDS)

    def spoke(self, number: int, now: float) -> None:
        if len(self._uplinks) < _TELLING_UPLINKS:
            self._uplinks.append(number)
            stagger = 1 + self.next_life % 1000 / 1000  # so that a fleet does not ask all at once
            self._hello_at = min(self._hello_at, now + _CONFIRM_SECONDS * stagger)

    def accept(self, welcome: Welcome, last_round: int, now: float) -> bool:
        """Whether a new life begins."""
        if welcome.life != self.next_life or not welcome.period:
            return False
        astray = self._deaf and welcome.round < last_round  # a false call led us ahead
        fresh = self.welcome is None or welcome.epoch != self.welcome.epoch or astray
        if fresh:
            self.welcome, self.next_life, self._unfused = welcome, random_id(), False
            self._silence = max(_WORRY_SECONDS, 3 * welcome.period)
            self._deaf_at, self._deaf = now + self._silence, False
        elif self._uplinks and welcome.heard >= self._uplinks[0]:
            self._unfused = False
        elif len(self._uplinks) == _TELLING_UPLINKS:
            self._unfused = True
        self._asking_since, self._retry_after, self._uplinks = None, FIRST_RETRY_SECONDS, []
        self._hello_at = now + LONGEST_RETRY_SECONDS if self._deaf else math.inf
        return fresh

    def tick(self, now: float) -> list[Publication]:
        if now >= self._deaf_at:
            self._deaf, self._deaf_at, self._hello_at = True, math.inf, now
        if (worry := self._diagnosis(now)) != self.worry:
            self.worry = worry
            logger.warning("agent %s %s", quote(self._name), worry or "is in touch again")
        if now < self._hello_at:
            return []
        if self._asking_since is None:
            self._asking_since = now
        self._said_hello_at, self._hello_at = now, now + self._retry_after
        self._retry_after = min(2 * self._retry_after, LONGEST_RETRY_SECONDS)
        return [Hello(self.next_life).on(self._topics.up(self._name))]

    def _diagnosis(self, now: float) -> str:
        topics, name = self._topics, self._name
        unanswered = self._asking_since is not None and now - self._asking_since >= _WORRY_SECONDS
        if unanswered and now - self._sign_at < self._silence:
            return (
                "is not being heard; check that the broker lets it publish to "
                f"{topics.up(name)} and read {topics.down(name)}, and that its login is its own"
            )
        if self._deaf and self._called:
            return (
                f"hears no rounds on {topics.round} any more, and waits for them; the server may "
                "have stopped, or the broker may no longer let this agent read there"
            )
        if self._deaf:
            return (
                f"hears no rounds on {topics.round}; check that a server runs with this fleet and "
                f"prefix, and that the broker lets it read there and publish to {topics.up(name)}"
            )
        if self._unfused:
            return "speaks, but its uplinks are not fused; they may be missing the deadline"
        return ""
