"""One MQTT connection: paho's client, driven by the asyncio loop through its external-loop calls.

Messages go to a plain callback and not through a queue, so nothing can pile up on the way in, and
a round costs no task switch.
"""

import asyncio
import os
import socket
import ssl
import time
from collections.abc import Callable, Sequence
from typing import cast

from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from fusion_core.address import Address
from fusion_core.link.failures import LinkError, LoginError, turned_away, unreachable
from fusion_core.link.paho import MQTT_LOG_ERR, Client, MQTTMessage
from fusion_core.node import Publication

_BATCH = 1024  # messages read in one go, before timers get their turn
_PAUSE_SECONDS = 0.5
_MAX_BACKLOG = 2**25  # bytes that may wait for the socket
_PACKET_OVERHEAD = 1024  # paho's objects for each packet that waits
_QUICKACK: int | None = getattr(socket, "TCP_QUICKACK", None)  # Linux only


class Connection:
    """`outcome` ends with `finish`, with the connection, or with an error in a guarded callback."""

    def __init__(
        self, address: Address, on_messages: Callable[[list[MQTTMessage]], None], *, bursty: bool
    ) -> None:
        self._address = address
        self._on_messages = on_messages
        self._bursty, self._read_at = bursty, 0.0
        self.loop = asyncio.get_running_loop()
        self.outcome: asyncio.Future[None] = self.loop.create_future()
        self.unsent = 0
        """Publications that were dropped because the broker took them too slowly."""
        # A random id, because a broker evicts whoever holds the same one.
        self._client = Client(CallbackAPIVersion.VERSION2, client_id=f"ff{os.urandom(10).hex()}")
        self._socket: socket.socket | None = None
        self._arrived: list[MQTTMessage] = []
        self._subscribed = self._writing = self._published = False
        self._backlog = 0
        self._complaint = ""

    async def open(self, topics: Sequence[str], patience: int) -> None:
        """Log in and subscribe. A broker that is silent for `patience` seconds counts as gone."""
        address, client = self._address, self._client
        client.username_pw_set(address.user, address.password)
        if address.tls:
            client.tls_set_context(address.tls_context())
        client.on_log = lambda _client, _data, level, text: self._on_log(level, text)
        try:
            await asyncio.to_thread(client.connect, address.host, address.port, patience)
        except OSError as error:
            raise unreachable(address, error) from None
        if client.socket() is None:
            raise turned_away(address, self._complaint)
        self._socket = cast(socket.socket, client.socket())
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.on_connect = lambda _client, _data, _flags, code, _: self._on_login(code, topics)
        client.on_subscribe = lambda _client, _data, _id, codes, _: self._on_granted(codes, topics)
        client.on_message = lambda _client, _data, message: self._arrived.append(message)
        client.on_socket_close = lambda *_: self._on_closed()
        self.loop.add_reader(self._socket, self.guarded, self._read)
        try:
            async with asyncio.timeout(patience):
                await self.outcome
        except TimeoutError:
            raise LinkError(f"no MQTT broker answered at {address} within {patience} s") from None
        client.on_log = None  # it would format a line for every message
        self._subscribed, self.outcome = True, self.loop.create_future()
        if client.socket() is None:
            self._on_closed()

    def publish(self, publication: Publication) -> None:
        if self._writing:
            self._backlog += len(publication.payload) + _PACKET_OVERHEAD
            if self._backlog > _MAX_BACKLOG:
                self.unsent += 1
                return
        self._client.publish(publication.topic, publication.payload)
        self._published = True
        self._watch_writes()

    def keep_alive(self) -> None:
        """Call it every second or two."""
        self._client.loop_misc()
        self._watch_writes()

    def guarded(self, callback: Callable[[], None]) -> None:
        """Hand an error in a callback to whoever awaits the outcome; the loop would only log it."""
        try:
            callback()
        except Exception as error:
            self._fail(error)

    def finish(self) -> None:
        if not self.outcome.done():
            self.outcome.set_result(None)

    def close(self) -> None:
        self.finish()
        if self._socket is not None:
            self._client.disconnect()
            if self._client.socket() is not None:  # the broker is not taking our last bytes
                self._on_closed()
                self._socket.close()

    def _on_log(self, level: int, text: str) -> None:
        if level == MQTT_LOG_ERR:
            self._complaint = text

    def _on_login(self, code: ReasonCode, topics: Sequence[str]) -> None:
        if code.is_failure:
            kind = LinkError if code == "Server unavailable" else LoginError
            self._fail(kind(f"the broker at {self._address} refused the login: {code}"))
        else:
            self._client.subscribe([(topic, 0) for topic in topics])

    def _on_granted(self, codes: list[ReasonCode], topics: Sequence[str]) -> None:
        if denied := [topic for topic, code in zip(topics, codes, strict=False) if code.is_failure]:
            self._fail(LinkError(f"the broker at {self._address} forbids {', '.join(denied)}"))
        self.finish()

    def _read(self) -> None:
        client, arrived, now = self._client, self._arrived, time.monotonic()
        # After a long pause, such as a freeze, the node should see its whole backlog at once.
        most = _BATCH if self._bursty or now - self._read_at > _PAUSE_SECONDS else 1
        self._published, self._read_at = False, now
        while True:
            before = len(arrived)
            client.loop_read()  # one packet a call
            if not (before < len(arrived) < most or (self._address.tls and self._holds_more())):
                break
        if client.want_write():
            self._write()
        if self._subscribed and not self.outcome.done():
            self._on_messages(arrived)
        arrived.clear()
        # A broker that leaves Nagle's algorithm on, as Mosquitto does by default, holds its next
        # message until we acknowledge this one. A delayed acknowledgement costs 40 ms a round.
        if not self._published and _QUICKACK is not None and (sock := client.socket()):
            cast(socket.socket, sock).setsockopt(socket.IPPROTO_TCP, _QUICKACK, 1)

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
        if waiting != self._writing and self._socket and self._client.socket() is not None:
            self._writing, self._backlog = waiting, 0
            if waiting:
                self.loop.add_writer(self._socket, self.guarded, self._write)
            else:
                self.loop.remove_writer(self._socket)

    def _on_closed(self) -> None:
        if self._socket is not None and self._socket.fileno() >= 0:
            self.loop.remove_reader(self._socket)
            self.loop.remove_writer(self._socket)
        if self._subscribed:
            self._fail(LinkError(f"the connection to the broker at {self._address} was lost"))
        else:
            # paho closes the socket of a refused login only after it has told us of the refusal.
            self._fail(turned_away(self._address, self._complaint))

    def _fail(self, error: Exception) -> None:
        if not self.outcome.done():
            self.outcome.set_exception(error)
