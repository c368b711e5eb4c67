"""The two state machines, without I/O: messages and the time go in, and messages come out.

An `Asker` puts one query. A `Responder` takes part in any number of other parties' queries. One
owner can run both on the same topics, since each query has a random id, and each machine leaves
alone what is meant for the other.
"""

import logging
import math
import os
from collections.abc import Callable, Iterable

from causal_parties import messages, protocol
from causal_parties.conversation import Conversation, Letter, forgotten, refusal
from causal_parties.messages import Close, Envelope, Open, Stop
from causal_parties.party import Party
from causal_parties.query import Answer, Effort, Query
from causal_parties.seat import Seat, violation
from fusion_core.errors import InputError, RunError, quote
from fusion_core.messages import MalformedError
from fusion_core.node import Node, Publication
from fusion_core.topics import Topics

logger = logging.getLogger("fleetfuse")

MAX_QUERIES = 64
"""At one party at one time."""
_FORGET_SECONDS = 600


Recorder = Callable[[Publication], None]
"""Hears of each message before it is sent."""


class _Machine(Node):
    def __init__(self, party: Party, topics: Topics, record: Recorder | None) -> None:
        self._party = party
        self._topics = topics
        self._record = record
        self._senders = {topics.link(other, party.name): other for other in party.shares}
        self.subscriptions = list(self._senders)

    def receive(self, topic: str, payload: bytes, now: float) -> list[Publication]:
        if topic not in self._senders:
            return []
        try:
            envelope = messages.read_envelope(payload)
        except MalformedError:
            logger.info("ignored a message on %s that is no part of a query", topic)
            return []
        return self._post(self._on_envelope(self._senders[topic], envelope, now))

    def tick(self, now: float) -> list[Publication]:
        return self._post(self._on_tick(now))

    def _on_envelope(self, sender: str, envelope: Envelope, now: float) -> list[Letter]:
        raise NotImplementedError

    def _on_tick(self, now: float) -> list[Letter]:
        raise NotImplementedError

    def _reschedule(self) -> None:
        raise NotImplementedError

    def _post(self, letters: Iterable[Letter]) -> list[Publication]:
        self._reschedule()
        name = self._party.name
        publications = [Publication(self._topics.link(name, to), data) for to, data in letters]
        if self._record is not None:
            for publication in publications:
                self._record(publication)
        return publications


class Asker(_Machine):
    def __init__(
        self,
        party: Party,
        topics: Topics,
        query: Query,
        effort: Effort,
        *,
        record: Recorder | None = None,
        on_progress: Callable[[int, int], None] | None = None,
    ) -> None:
        super().__init__(party, topics, record)
        seat = Seat(party, query, effort.timeout, None)
        steps = protocol.asking(seat, effort.replicates, effort.seed, on_progress)
        self._conversation = Conversation(os.urandom(8).hex(), seat, steps, -math.inf)

    def answer(self) -> Answer:
        """Once finished: the answer, or the error that ended the query."""
        result = self._conversation.result
        assert result is not None
        if isinstance(result, Answer):
            return result
        if result.cause == "input":
            raise InputError(result.reason)
        if result.cause == "run":
            raise RunError(result.reason)
        query = str(self._conversation.seat.query)
        return Answer(query=query, status=result.cause, reason=result.reason)

    def _on_envelope(self, sender: str, envelope: Envelope, now: float) -> list[Letter]:
        if envelope.query != self._conversation.query_id or self.finished:
            return []
        if envelope.reply:
            return self._conversation.on_reply(sender, envelope, now)
        return self._conversation.on_request(sender, envelope, now)

    def _on_tick(self, now: float) -> list[Letter]:
        return self._conversation.tick(now)

    def _reschedule(self) -> None:
        self.wake_at = self._conversation.wake_at
        self.finished = self._conversation.result is not None


class Responder(_Machine):
    def __init__(
        self,
        party: Party,
        topics: Topics,
        *,
        record: Recorder | None = None,
        on_ready: Callable[[], None] | None = None,
    ) -> None:
        super().__init__(party, topics, record)
        self._on_ready = on_ready
        self._open: dict[str, Conversation[None]] = {}

    def connect(self, now: float) -> None:
        if self._on_ready is not None:
            self._on_ready()

    def _reschedule(self) -> None:
        times = (min(c.wake_at, c.heard_at + _FORGET_SECONDS) for c in self._open.values())
        self.wake_at = min(times, default=math.inf)

    def _on_tick(self, now: float) -> list[Letter]:
        letters = []
        for conversation in list(self._open.values()):
            if now >= conversation.heard_at + _FORGET_SECONDS:
                letters += self._forget(conversation)
            else:
                letters += conversation.tick(now)
        return letters

    def _on_envelope(self, sender: str, envelope: Envelope, now: float) -> list[Letter]:
        conversation = self._open.get(envelope.query)
        if envelope.reply:
            return conversation.on_reply(sender, envelope, now) if conversation else []
        try:
            body = messages.read_body(envelope)
        except MalformedError:
            return [refusal(sender, envelope, violation(self._party.name, sender).stop)]
        if isinstance(body, Close):
            ours = conversation is not None and conversation.seat.parent == sender
            return self._forget(self._open[envelope.query]) if ours else []
        if conversation is not None:
            return conversation.on_request(sender, envelope, now)
        if isinstance(body, Open) and envelope.number == 0:
            return self._begin(sender, envelope, body, now)
        return [refusal(sender, envelope, forgotten(self._party.name))]

    def _begin(self, sender: str, envelope: Envelope, request: Open, now: float) -> list[Letter]:
        letters = []
        if len(self._open) >= MAX_QUERIES:
            # An asker that was killed never closes its query.
            idlest = min(self._open.values(), key=lambda conversation: conversation.heard_at)
            if now - idlest.heard_at < idlest.seat.timeout:
                reason = f"party {quote(self._party.name)} is busy with {MAX_QUERIES} queries"
                return [refusal(sender, envelope, Stop("run", f"{reason}; ask again later"))]
            letters = self._forget(idlest)
        logger.info("query through %s: %s", quote(sender), quote(str(request.query)))
        seat = Seat(self._party, request.query, request.timeout, sender)
        seat.request = request
        conversation = Conversation(envelope.query, seat, protocol.serving(seat), now)
        self._open[envelope.query] = conversation
        return letters + conversation.tick(now)

    def _forget(self, conversation: Conversation[None]) -> list[Letter]:
        del self._open[conversation.query_id]
        return conversation.close()
