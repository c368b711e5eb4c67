"""A bad network for experiments: loss, delay and outages between a node and its broker."""

import heapq
import itertools
import math
import random

from fusion_core.node import Node, Publication
from fusion_core.scenario import Impairment


class Impaired(Node):
    """Each message, in each direction, meets its own fate, so a delay may also reorder."""

    def __init__(self, node: Node, link: Impairment, seed: str) -> None:
        self.subscriptions = node.subscriptions
        self._node, self._link = node, link
        self._random = random.Random(seed)
        self._began: float | None = None
        self._flying: list[tuple[float, int, bool, Publication]] = []  # due, order, outward
        self._order = itertools.count()

    def connect(self, now: float) -> None:
        self._began = now if self._began is None else self._began
        self._node.connect(now)

    def receive(self, topic: str, payload: bytes, now: float) -> list[Publication]:
        self._carry([Publication(topic, payload)], now, outward=False)
        self.wake_at = min(self.wake_at, self._next_due())
        return []

    def tick(self, now: float) -> list[Publication]:
        node, sent = self._node, []
        while self._next_due() <= now:
            _, _, outward, message = heapq.heappop(self._flying)
            if outward:
                sent.append(message)
            elif not node.finished:
                self._carry(node.receive(*message, now), now, outward=True)
        if not node.finished:
            self._carry(node.tick(now), now, outward=True)
        self.finished = node.finished and not any(outward for _, _, outward, _ in self._flying)
        self.wake_at = min(math.inf if node.finished else node.wake_at, self._next_due())
        return sent

    def _next_due(self) -> float:
        return self._flying[0][0] if self._flying else math.inf

    def _carry(self, messages: list[Publication], now: float, *, outward: bool) -> None:
        link, age = self._link, now - (self._began or 0)
        for message in messages:
            if self._random.random() >= link.loss and not any(o.covers(age) for o in link.outages):
                due = now + self._random.uniform(*link.delay)
                heapq.heappush(self._flying, (due, next(self._order), outward, message))


def as_linked(node: Node, link: Impairment | None, seed: int, name: str) -> Node:
    """The agent behind the link that its scenario gives it, if any."""
    return node if link is None else Impaired(node, link, f"{seed}/{name}")
