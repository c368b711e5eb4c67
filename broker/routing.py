"""amqtt's broker, with subscriptions in an index.

amqtt holds each message against every filter, and walks all of them on each login and each
subscription. Every agent has a topic of its own, so a round would take time in the square of the
fleet. This keeps to what a testbed uses: QoS 0, and subscriptions that last as long as the client.

A sender never waits for a receiver, or one frozen agent would stop the server's calls to all.
"""

from collections import defaultdict
from typing import Any

from amqtt.adapters import StreamWriterAdapter
from amqtt.broker import Broker
from amqtt.mqtt.publish import PublishPacket
from amqtt.session import Session

_MOST_UNREAD_BYTES = 64 * 2**20  # several rounds of the largest fleet; past it, a client misses out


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
        publish = PublishPacket.build(topic, bytes(data or b""), None, False, qos=0, retain=False)
        packet = publish.to_bytes()
        for receiver in (*self._exact.get(topic, ()), *matching):
            if receiver.transitions.is_connected() and (handler := self._get_handler(receiver)):
                _send(packet, handler.writer)


def _send(packet: bytes, writer: object) -> None:
    if isinstance(writer, StreamWriterAdapter) and not writer.is_closed:
        transport = writer._writer.transport
        if not transport.is_closing() and transport.get_write_buffer_size() < _MOST_UNREAD_BYTES:
            transport.write(packet)
