"""Runs a node over one connection, or over as many as it takes."""

import asyncio
import logging
import math
import random
import time
from collections import deque
from contextlib import suppress

from fusion_core.address import Address
from fusion_core.link.connection import Connection
from fusion_core.link.failures import LinkError, LoginError, RejectedError
from fusion_core.link.paho import MQTTMessage
from fusion_core.node import Node, Publication

logger = logging.getLogger("fleetfuse")

_UPKEEP_SECONDS = 2.0
_PATIENCE_ONCE, _PATIENCE_LASTING = 60, 10  # a service would rather start over than wait
_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_WHEN_REJECTED = 0.1, 1.0, 30.0


class Link:
    def __init__(self, node: Node, address: Address) -> None:
        self._node = node
        self._address = address
        self._connection: Connection | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = self._upkeep_at = math.inf
        # Told since the last connection. A broker that refuses us may do so in several ways.
        self._troubles: deque[str] = deque(maxlen=4)
        self._ever_connected = False
        self._pause = _FIRST_PAUSE

    @property
    def connected(self) -> bool:
        return self._connection is not None

    async def run_once(self) -> None:
        """Until the node is finished. It is an error if the connection fails."""
        await self._session(_PATIENCE_ONCE)

    async def run_lasting(self) -> None:
        """Until the node is finished, connecting again and again with a jittered back-off.

        Only a login that has never worked is an error.
        """
        while not self._node.finished:
            try:
                await self._session(_PATIENCE_LASTING)
            except LinkError as error:
                if isinstance(error, LoginError) and not self._ever_connected:
                    raise
                if str(error) not in self._troubles:
                    self._troubles.append(str(error))
                    logger.warning("%s; still trying", error)
                rejected = isinstance(error, RejectedError)
                pause = min(self._pause, _LONGEST_WHEN_REJECTED if rejected else _LONGEST_PAUSE)
                await asyncio.sleep(pause * random.uniform(0.5, 1))
                self._pause = 2 * pause

    def wake(self) -> None:
        """Give the node a tick soon, because something outside it has changed. Thread-safe."""
        if (connection := self._connection) is not None:  # otherwise a tick follows the next login
            with suppress(RuntimeError):  # the loop has closed
                connection.loop.call_soon_threadsafe(self._on_wake)

    async def _session(self, patience: int) -> None:
        connection = Connection(self._address, self._on_messages, bursty=self._node.bursty)
        try:
            await connection.open(self._node.subscriptions, patience)
            if self._troubles:
                logger.warning("connected to the broker at %s", self._address)
            self._troubles.clear()
            self._connection, self._ever_connected = connection, True
            self._upkeep_at = time.monotonic() + _UPKEEP_SECONDS
            self._node.connect(time.monotonic())
            self._on_wake()
            await connection.outcome
        finally:
            self._connection, self._timer_at = None, math.inf
            if self._timer is not None:
                self._timer.cancel()
            connection.close()

    def _on_messages(self, messages: list[MQTTMessage]) -> None:
        for message in messages:
            # We retain nothing, so whatever a broker has kept is from an earlier run.
            if not (message.retain or self._node.finished):
                payload = bytes(message.payload)
                self._send(self._node.receive(message.topic, payload, time.monotonic()))
        self._attend()

    def _on_wake(self) -> None:
        if self._connection is not None and not self._connection.outcome.done():
            self._connection.guarded(lambda: self._attend(woken=True))

    def _on_timer(self) -> None:
        self._timer_at = math.inf
        if self._connection is not None and not self._connection.outcome.done():
            self._connection.guarded(self._attend)

    def _attend(self, *, woken: bool = False) -> None:
        """Do what is due, and set the timer for what comes next."""
        node, connection, now = self._node, self._connection, time.monotonic()
        assert connection is not None
        if not node.finished and (woken or now >= node.wake_at):
            self._send(node.tick(now))
        if node.finished:
            connection.finish()
            return
        if now >= self._upkeep_at:
            self._upkeep_at, self._pause = now + _UPKEEP_SECONDS, _FIRST_PAUSE
            connection.keep_alive()
            if connection.unsent:
                logger.warning("the broker is too slow: dropped %d messages", connection.unsent)
                connection.unsent = 0
        # A timer that is too early stays, since it costs less to wake for nothing than to move it.
        if (due := min(node.wake_at, self._upkeep_at)) < self._timer_at:
            if self._timer is not None:
                self._timer.cancel()
            self._timer_at, self._timer = due, connection.loop.call_at(due, self._on_timer)

    def _send(self, publications: list[Publication]) -> None:
        assert self._connection is not None
        for publication in publications:
            self._connection.publish(publication)
