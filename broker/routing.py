"""amqtt's broker, with subscriptions in an index.

amqtt holds each message against every filter, and walks all of them on each login and each
subscription. Every agent has a topic of its own, so a round would take time in the square of the
fleet. This keeps to what a testbed uses: QoS 0, and subscriptions that last as long as the client.
"""

from collections import defaultdict
from typing import Any

from amqtt.broker import Broker
from amqtt.session import Session


class IndexedBroker(Broker):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        self._exact: defaultdict[str, list[Session]] = defaultdict(list)
        self._wild: list[tuple[str, Session]] = []

    async def add_subscription(self, subscription: tuple[str, int], session: Session) -> int:
        topic_filter, _ = subscription
        if "+" in topic_filter or "#" in topic_filter:
            self._wild.append((topic_filter, session))
        else:
            self._exact[topic_filter].append(session)
        return 0  # the QoS that is granted

    async def _broadcast_message(
        self,
        session: Session | None,
        topic: str | None,
        data: bytes | bytearray | None,
        force_qos: int | None = None,
    ) -> None:
        assert topic is not None
        matching = [each for pattern, each in self._wild if self._matches(topic, pattern)]
        for receiver in (*self._exact.get(topic, ()), *matching):
            if receiver.transitions.is_connected() and (handler := self._get_handler(receiver)):
                await handler.mqtt_publish(topic, data or b"", qos=0, retain=False)
