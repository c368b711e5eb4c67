"""What every participant is: a state machine without I/O.

Messages and the time go in, and publications come out. `fusion_core.link` joins a node to a
broker, and tests join nodes to each other in memory. Times are seconds on a monotonic clock.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple


class Publication(NamedTuple):
    topic: str
    payload: bytes


class Node:
    subscriptions: Sequence[str] = ()
    finished = False
    bursty = False
    """Whether messages usually come many at once, so that it pays to look for more."""
    wake_at = math.inf
    """When `tick` is next due. Messages that have already arrived are received first."""

    def connect(self, now: float) -> None:
        """The subscriptions hold from now on, and a tick follows. It comes again after a break."""

    def receive(self, topic: str, payload: bytes, now: float) -> list[Publication]:
        raise NotImplementedError

    def tick(self, now: float) -> list[Publication]:
        """It may come before it is due, and never comes while the broker is out of reach."""
        raise NotImplementedError
