"""The server's side of real-time rounds, as a state machine without I/O.

A round closes at its deadline, and whoever has not been heard by then is absent. Its record is kept
before anything reveals it. There are no ticks while the broker is out of reach, so rounds pause.

Before it calls a round, a server announces itself and listens for another, as `monitor` describes.
A new run then waits a little for its agents.
"""

import logging
import math
from collections.abc import Callable

from msgspec.json import encode
from msgspec.structs import replace

from fusion_core import control, messages
from fusion_core.arrays import pack
from fusion_core.control import Stage, Status
from fusion_core.decision import Decision
from fusion_core.errors import listing, quote
from fusion_core.messages import Call, Downlink, End, Hello, Refusal, Start, Uplink, Welcome
from fusion_core.node import Node, Publication
from fusion_core.runlog import Event, Round
from fusion_core.scenario.names import fold
from fusion_core.topics import Topics
from fusion_server.ballot import Ballot
from fusion_server.desk import Desk
from fusion_server.fusion import Fusion
from fusion_server.monitor import Monitor
from fusion_server.seats import Seat
from fusion_server.tally import Tally

logger = logging.getLogger("fleetfuse")

_LISTEN_SECONDS = 0.5


class RealTimeServer(Node):
    """Round 1 opens when everyone has joined, or when nobody has for `patience` seconds."""

    bursty = True

    def __init__(
        self,
        fusion: Fusion,
        topics: Topics,
        keep: Callable[[Round], None],
        *,
        period: float,
        last_round: int,
        patience: float,
    ) -> None:
        self.subscriptions = topics.for_server().reads
        self._fusion, self._topics, self._keep = fusion, topics, keep
        self._period, self._last_round, self._patience = period, last_round, patience
        self._symmetric = fusion.scenario.protocol == "symmetric"
        self._epoch = messages.random_id()
        names = [agent.name for agent in fusion.scenario.agents]
        self._seats = {topics.up(name): Seat(k, name) for k, name in enumerate(names)}
        self._downs = [topics.down(name) for name in names]
        self._spellings = {fold(name): name for name in names}
        self._missing = dict.fromkeys(names)
        self._tally = Tally(fusion, period)
        self._ballot = Ballot(fusion, self._tally, period)
        self._ballot.note(Event("start"))
        self._desk = Desk(fusion, self._ballot)
        self._monitor = Monitor(fusion, self._tally, topics, self._epoch, period)
        self._stage: Stage = "listening"
        self._deadline = math.inf
        self._called_at = -math.inf

    @property
    def status(self) -> Status:
        """The last one published. Another thread may read it."""
        return self._monitor.status

    def connect(self, now: float) -> None:
        if self._stage != "running":
            self._deadline = now + (
                self._patience if self._stage == "gathering" else _LISTEN_SECONDS
            )
        self._monitor.due_at = now

    def receive(self, topic: str, payload: bytes, now: float) -> list[Publication]:
        try:
            if (seat := self._seats.get(topic)) is not None:
                return self._from_agent(seat, payload, now)
            if topic == self._topics.monitor:
                return self._monitor.hear(control.read_claim(payload), now)
            if topic == self._topics.request:
                return self._from_operator(control.read_request(payload))
            return self._from_stranger(self._topics.agent_of(topic), payload)
        except messages.MalformedError:
            self._ballot.drop("invalid")
            return []

    def tick(self, now: float) -> list[Publication]:
        publications = self._advance(now) if now >= self._deadline else []
        if now >= self._monitor.due_at:
            publications.append(self._monitor.publish(self._stage, now))
            if self._stage == "gathering":
                publications.append(Start(self._epoch).on(self._topics.round))
        self.wake_at = min(self._deadline, self._monitor.due_at)
        return publications

    def _advance(self, now: float) -> list[Publication]:
        publications = []
        if self._stage == "running":
            publications = self._close(now - self._deadline)
            if self.finished:
                return [*publications, End(self._epoch).on(self._topics.round)]
        elif self._stage == "listening" and self._fusion.round == 1:
            self._stage, self._deadline = "gathering", now + self._patience
            self._monitor.due_at = now
            return []
        elif self._stage == "gathering" and self._missing:
            logger.warning("starting without %s, who may still join", listing(self._missing))
        # Deadlines keep to their grid, but after a stall no burst of short rounds makes up for it.
        on_grid = self._stage == "running" and now - self._deadline < self._period / 2
        self._deadline = (self._deadline if on_grid else now) + self._period
        self._stage, self._called_at = "running", now
        fused = None if self._symmetric else pack(self._fusion.fused)
        return [*publications, Call(self._epoch, self._fusion.round, fused).on(self._topics.round)]

    def _close(self, overdue: float) -> list[Publication]:
        record, voters = self._ballot.close(overdue)
        self._keep(record)
        self._tally.add(record)
        self.finished = record.number >= self._last_round
        fusion, topics = self._fusion, self._topics
        decision = Decision.of(record.number, fusion.scenario.hypotheses, fusion.fused)
        self._monitor.latest = replace(decision, time=record.time / 1e6, speakers=len(voters))
        publications = [Publication(topics.decision, encode(self._monitor.latest))]
        publications += [reply.on(topics.reply) for reply in self._desk.confirm()]
        if self._symmetric:
            for seat, life in voters:
                downlink = Downlink(self._epoch, record.number, record.fused, life.id)
                publications.append(downlink.on(self._downs[seat.index]))
        return publications

    def _from_agent(self, seat: Seat, payload: bytes, now: float) -> list[Publication]:
        answer: Welcome | Refusal | None = None
        match messages.from_agent(payload):
            case Uplink() as uplink if uplink.epoch != self._epoch or self._stage != "running":
                self._ballot.drop("other_epoch")
                return []
            case Uplink() as uplink:
                answer = self._ballot.take(seat, uplink, now - self._called_at)
            case Hello() as hello if self._stage != "listening":
                answer = self._welcome(seat, hello, now)
        self._tally.heard_at[seat.index] = now
        return [] if answer is None else [answer.on(self._downs[seat.index])]

    def _welcome(self, seat: Seat, hello: Hello, now: float) -> Welcome:
        scenario, number = self._fusion.scenario, self._fusion.round
        if number == 1 and hello.life not in seat.founders:
            seat.founders.append(hello.life)
        if self._stage == "gathering" and seat.name in self._missing:
            del self._missing[seat.name]
            self._deadline = now + (self._patience if self._missing else 0)
            self.wake_at = min(self.wake_at, self._deadline)
        return Welcome(
            self._epoch,
            hello.life,
            scenario.protocol,
            scenario.hypotheses,
            scenario.forgetting,
            period=self._period,
            round=max(number, seat.voted_in + 1),
            heard=seat.voted_in,
        )

    def _from_stranger(self, name: str, payload: bytes) -> list[Publication]:
        message = messages.from_agent(payload)
        self._ballot.drop("unknown_agent")
        if not isinstance(message, Hello) or self._stage == "listening" or len(name) > 1000:
            return []
        self._tally.stranger(name)
        reason = f"the scenario has no agent {quote(name)}"
        if (spelling := self._spellings.get(fold(name))) is not None:
            reason += f"; did you mean {quote(spelling)}?"
        return [Refusal(message.life, reason).on(self._topics.down(name))]

    def _from_operator(self, request: control.Request) -> list[Publication]:
        if request.epoch != self._epoch:
            self._ballot.drop("other_epoch")
            return []
        return [reply.on(self._topics.reply) for reply in self._desk.take(request)]
