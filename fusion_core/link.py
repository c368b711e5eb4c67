"""One MQTT connection: paho's client, driven by the asyncio loop through its external-loop calls.

Everything travels at QoS 0 in a clean session, with no retained message and no will, so any
MQTT 3.1.1 broker serves. Messages go to a plain callback and not through a queue, so nothing can
pile up here, and a round costs no task switch.
"""

import asyncio
import os
import socket
import ssl
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import cast

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from fusion_core.address import Address
from fusion_core.errors import RunError
from fusion_core.messages import Publication

_CONNECT_SECONDS = 30
_KEEPALIVE_SECONDS = 60
_TICK_SECONDS = 0.2
_QUICKACK: int | None = getattr(socket, "TCP_QUICKACK", None)  # Linux only


@asynccontextmanager
async def connect(address: Address, topics: Sequence[str]) -> AsyncIterator["Link"]:
    """Log in to the broker and subscribe to `topics`."""
    # A random id, because a broker evicts whoever holds the same one.
    client = Client(CallbackAPIVersion.VERSION2, client_id=f"ff{os.urandom(10).hex()}")
    client.username_pw_set(address.user, address.password)
    if address.tls:
        client.tls_set_context(ssl.create_default_context())
    try:
        await asyncio.to_thread(client.connect, address.host, address.port, _KEEPALIVE_SECONDS)
    except OSError as error:
        reason = error.strerror or error
        raise RunError(f"cannot connect to the broker at {address}: {reason}") from None
    link = Link(client, address)
    try:
        await link.subscribe(topics)
        yield link
    finally:
        link.close()


class Link:
    """An open connection, as `connect` gives it."""

    def __init__(self, client: Client, address: Address) -> None:
        self._client = client
        self._address = address
        self._loop = asyncio.get_running_loop()
        self._socket = cast(socket.socket, client.socket())
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._outcome: asyncio.Future[None] = self._loop.create_future()
        self._on_message: Callable[[str, bytes], None] | None = None
        self._arrived: list[MQTTMessage] = []
        self._writing = self._published = False
        client.on_message = lambda _client, _data, message: self._arrived.append(message)
        client.on_socket_close = lambda *_: self._on_closed()
        self._loop.add_reader(self._socket, self._guarded, self._read)

    async def subscribe(self, topics: Sequence[str]) -> None:
        """Wait for the broker to accept the login, and then the subscriptions."""

        def on_connect(_client: Client, _data: object, _flags: object, code: ReasonCode) -> None:
            if code.is_failure:
                self._fail(RunError(f"the broker at {self._address} refused the login: {code}"))
            else:
                self._client.subscribe([(topic, 0) for topic in topics])

        def on_subscribe(codes: list[ReasonCode]) -> None:
            if any(code.is_failure for code in codes):
                self._fail(RunError(f"the broker at {self._address} forbids {', '.join(topics)}"))
            self.finish()

        self._client.on_connect = lambda *arguments: on_connect(*arguments[:4])
        self._client.on_subscribe = lambda _client, _data, _id, codes, _: on_subscribe(codes)
        try:
            await asyncio.wait_for(self._outcome, _CONNECT_SECONDS)
        except TimeoutError:
            raise RunError(
                f"no MQTT broker answered at {self._address} within {_CONNECT_SECONDS} s"
            ) from None

    async def serve(
        self, on_message: Callable[[str, bytes], None], on_tick: Callable[[], None]
    ) -> None:
        """Pass on each message, and tick five times a second, until `finish` or an error."""
        self._outcome = self._loop.create_future()
        self._on_message = on_message
        if self._client.socket() is None:
            self._on_closed()
        upkeep = time.monotonic()
        while not self._outcome.done():
            on_tick()
            if time.monotonic() - upkeep >= 1:
                upkeep = time.monotonic()
                self._client.loop_misc()
            await asyncio.wait([self._outcome], timeout=_TICK_SECONDS)
        self._outcome.result()

    def publish(self, publication: Publication) -> None:
        self._client.publish(publication.topic, publication.payload)
        self._published = True
        self._watch_writes()

    def finish(self) -> None:
        """Make `serve` return."""
        if not self._outcome.done():
            self._outcome.set_result(None)

    def close(self) -> None:
        self.finish()
        self._client.disconnect()
        if self._client.socket() is not None:  # the broker is not taking our last bytes
            self._on_closed()
            self._socket.close()

    def _read(self) -> None:
        self._published = False
        self._client.loop_read()  # one packet a call
        while self._holds_more():
            self._client.loop_read()
        if self._client.want_write():
            self._write()
        arrived, self._arrived = self._arrived, []
        if self._on_message is not None:
            for message in arrived:
                self._on_message(message.topic, bytes(message.payload))
        # A broker that leaves Nagle's algorithm on, as Mosquitto does by default, holds its next
        # message until we acknowledge this one. A delayed acknowledgement costs 40 ms a round.
        if not self._published and _QUICKACK is not None and self._client.socket() is not None:
            self._socket.setsockopt(socket.IPPROTO_TCP, _QUICKACK, 1)

    def _holds_more(self) -> bool:
        """TLS may hold decrypted bytes back, and the loop will not wake for those."""
        tls = self._client.socket()
        return isinstance(tls, ssl.SSLSocket) and tls.pending() > 0

    def _write(self) -> None:
        self._client.loop_write()
        self._watch_writes()

    def _watch_writes(self) -> None:
        """Ask the loop about writability only while paho holds bytes that the socket refused."""
        waiting = self._client.want_write()
        if waiting != self._writing and self._client.socket() is not None:
            self._writing = waiting
            if waiting:
                self._loop.add_writer(self._socket, self._guarded, self._write)
            else:
                self._loop.remove_writer(self._socket)

    def _guarded(self, callback: Callable[[], None]) -> None:
        """Hand an error in a callback to whoever awaits the link; the loop would only log it."""
        try:
            callback()
        except Exception as error:
            self._fail(error)

    def _on_closed(self) -> None:
        if self._socket.fileno() >= 0:
            self._loop.remove_reader(self._socket)
            self._loop.remove_writer(self._socket)
        self._fail(RunError(f"the connection to the broker at {self._address} was lost"))

    def _fail(self, error: Exception) -> None:
        if not self._outcome.done():
            self._outcome.set_exception(error)
