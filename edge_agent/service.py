"""A lasting agent: its state machine on a broker, and the decisions that reach it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from edge_agent.feed import Feed
from edge_agent.realtime import RealTimeAgent
from edge_agent.sensed import Sensed
from fusion_core.address import Address
from fusion_core.arrays import Floats
from fusion_core.decision import Decision
from fusion_core.health import keep_fresh
from fusion_core.link import Link, beside
from fusion_core.messages import Welcome
from fusion_core.node import Node
from fusion_core.topics import Topics

logger = logging.getLogger("fleetfuse")


class Service:
    """`wrap` may put the agent behind an emulated link."""

    def __init__(
        self, name: str, topics: Topics, address: Address, feed: Feed, wrap: Callable[[Node], Node]
    ) -> None:
        self._address, self._feed = address, feed
        self._agent = RealTimeAgent(name, topics, feed, self._on_fused)
        self._node = wrap(self._agent)
        self.decision: Decision | None = None
        self._news = asyncio.Event()
        self._ended = False

    async def run(
        self, health: Path | None = None, sensing: Callable[[], bool] = lambda: True
    ) -> None:
        """Until the server's last round, or the feed's last reading."""
        link, membership = Link(self._node, self._address), self._agent.membership

        def healthy() -> bool:
            in_touch = link.connected and membership.welcome is not None and not membership.worry
            return in_touch and sensing()

        if isinstance(self._feed, Sensed):
            self._feed.on_change = link.wake
        try:
            chores = [] if health is None else [keep_fresh(health, healthy)]
            await beside(link.run_lasting(), *chores)
            if not self._feed.exhausted:
                logger.warning("the server has run its last round")
        finally:
            self._ended = True
            self._news.set()

    async def decisions(self) -> AsyncIterator[Decision]:
        """A reader that falls behind skips to the newest."""
        seen = None
        while True:
            if self.decision is not None and self.decision is not seen:
                seen = self.decision
                yield seen
            elif self._ended:
                return
            else:
                self._news.clear()
                await self._news.wait()

    def _on_fused(self, welcome: Welcome, number: int, fused: Floats) -> None:
        self.decision = Decision.of(number, welcome.hypotheses, fused)
        self._news.set()
