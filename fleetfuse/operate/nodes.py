"""An operator's state machines."""

import logging
import math
from collections.abc import Callable

from msgspec.structs import replace

from fusion_core import control
from fusion_core.control import Request, Status
from fusion_core.errors import InputError, RunError
from fusion_core.messages import MalformedError
from fusion_core.node import Node, Publication
from fusion_core.topics import Topics

logger = logging.getLogger("fleetfuse")

SILENCE_SECONDS = 5.0
_LONG_WAIT_SECONDS = 2.0
_REPEAT_SECONDS = 0.5


def no_server(topics: Topics) -> str:
    return (
        f"no server is heard on {topics.monitor}; check that one runs with this fleet and prefix, "
        "and that the broker lets an operator read there"
    )


class Watcher(Node):
    """`on_status` hears each status, and None whenever there has been none for a while."""

    def __init__(self, topics: Topics, on_status: Callable[[Status | None], None]) -> None:
        self.subscriptions = (topics.monitor,)
        self._on_status = on_status

    def connect(self, now: float) -> None:
        self.wake_at = now + SILENCE_SECONDS

    def receive(self, topic: str, payload: bytes, now: float) -> list[Publication]:
        try:
            status = control.read_status(payload)
        except MalformedError:
            return []
        if status.stage != "listening" and status.rival is None:
            self.wake_at = now + SILENCE_SECONDS
            self._on_status(status)
        return []

    def tick(self, now: float) -> list[Publication]:
        if now >= self.wake_at:
            self.wake_at = math.inf
            self._on_status(None)
        return []


class Intervener(Node):
    """It learns the server's epoch from a status, and repeats its request until it is answered."""

    def __init__(self, topics: Topics, request: Request) -> None:
        self.subscriptions = (topics.monitor, topics.reply)
        self._topics, self._request = topics, request
        self._watcher = Watcher(topics, self._on_status)
        self._status: Status | None = None
        self._give_up_at = math.inf
        self.round = 0
        """Once finished, the first round under the intervention."""

    @property
    def sent(self) -> bool:
        return self._give_up_at < math.inf

    def connect(self, now: float) -> None:
        self._watcher.connect(now)

    def receive(self, topic: str, payload: bytes, now: float) -> list[Publication]:
        if topic == self._topics.monitor:
            self._watcher.receive(topic, payload, now)
            return self.tick(now) if not self.sent else []
        try:
            reply = control.read_reply(payload)
        except MalformedError:
            return []
        if reply.id == self._request.id:
            if reply.round is None:
                raise InputError(f"the server refused: {reply.error}")
            self.round, self.finished = reply.round, True
            if self._request.pin and self._status is not None and self._status.guard:
                logger.warning("the guard is on, and may set a pinned agent aside like any liar")
        return []

    def tick(self, now: float) -> list[Publication]:
        self._watcher.tick(now)
        self.wake_at = now + _REPEAT_SECONDS
        status = self._status
        if status is None or status.stage != "running":
            return []
        if not self.sent:
            self._give_up_at = now + status.period + SILENCE_SECONDS
            if status.period > _LONG_WAIT_SECONDS:
                logger.warning(
                    "sent; it is confirmed when the round closes, within %g s", status.period
                )
        if now >= self._give_up_at:
            raise RunError(
                "the server did not answer; check that the broker lets this user publish to "
                f"{self._topics.request} and read {self._topics.reply}"
            )
        return [replace(self._request, epoch=status.epoch).on(self._topics.request)]

    def _on_status(self, status: Status | None) -> None:
        if status is None:
            raise RunError(no_server(self._topics))
        self._status = status
