"""An agent's side of the lockstep protocol, as a state machine without I/O.

The agent says hello until it is welcomed, and then answers the call of each round that is its
turn. Its belief is the last fused belief that it heard, adapted to every observation since. Under
the asymmetric protocol each call brings a fused belief, so only that round's observation counts.
Under the symmetric one it hears only the rounds that it spoke in, and the evidence of its silent
rounds builds up (eq. 5).

MQTT keeps no order across topics, so a call may overtake the welcome or the downlink that must
come before it. The call then waits. A call that was already answered gets the same answer again.
"""

import numpy as np

from edge_agent.feed import order_of
from edge_agent.membership import FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS
from edge_agent.source import Source
from fusion_core import messages
from fusion_core.arrays import pack
from fusion_core.errors import RunError
from fusion_core.messages import Call, Downlink, End, Hello, Refusal, Uplink, Welcome
from fusion_core.node import Node, Publication
from fusion_core.rules import adapt, normalise, uniform
from fusion_core.topics import Topics

_CROWD, _SLOWEST = 50, 12


class LockstepAgent(Node):
    """`crowd` is how many start together. A large one repeats less, to spare the broker."""

    def __init__(self, name: str, topics: Topics, source: Source, crowd: int = 1) -> None:
        self.subscriptions = topics.for_agent(name).reads
        self._up = topics.up(name)
        self._source = source
        self._life = messages.random_id()
        self._turn = source.turn_after(0)
        self.wake_at, self._retry_after = -np.inf, FIRST_RETRY_SECONDS
        self._slowness = min(max(1.0, crowd / _CROWD), _SLOWEST)
        self._welcome: Welcome | None = None
        self._order = np.arange(len(source.hypotheses))
        self._call: Call | None = None
        self._uplink: Uplink | None = None
        self._anchor, self._anchor_belief = 0, uniform(len(source.hypotheses))

    def tick(self, now: float) -> list[Publication]:
        if now < self.wake_at:
            return []
        self.wake_at = now + self._retry_after * self._slowness
        self._retry_after = min(2 * self._retry_after, LONGEST_RETRY_SECONDS)
        return [Hello(self._life, self._turn).on(self._up)]

    def receive(self, topic: str, payload: bytes, now: float) -> list[Publication]:
        try:
            return self._handle(messages.from_server(payload))
        except messages.MalformedError:
            return []

    def _handle(self, message: messages.Message) -> list[Publication]:
        epoch = self._welcome and self._welcome.epoch
        match message:
            case Call() if epoch in (None, message.epoch):
                if self._uplink is not None and message.round == self._uplink.round:
                    return [self._uplink.on(self._up)]
                if message.round == self._turn:
                    self._call = message
            case Downlink() if message.epoch == epoch:
                if self._uplink is not None and message.round == self._uplink.round:
                    self._hear(message.round, message.belief)
            case Welcome() if epoch is None and message.life == self._life:
                self._join(message)
            case Refusal() if message.life == self._life:
                raise RunError(f"the server refused this agent: {message.reason}")
            case End() if message.epoch == epoch:
                self.finished = True
        return self._answer()

    def _join(self, welcome: Welcome) -> None:
        self._order = order_of(self._source.hypotheses, welcome.hypotheses)
        self._welcome, self.wake_at = welcome, np.inf

    def _hear(self, number: int, fused: bytes | None) -> None:
        self._anchor_belief = messages.read_belief(fused, len(self._order))
        self._anchor = number

    def _answer(self) -> list[Publication]:
        welcome, call = self._welcome, self._call
        if welcome is None or call is None or call.epoch != welcome.epoch:
            return []
        if welcome.protocol != "symmetric":
            self._hear(call.round - 1, call.belief)
        elif self._uplink is not None and self._anchor != self._uplink.round:
            return []  # the downlink that answers our last uplink is still on its way

        belief = self._anchor_belief
        for number in range(self._anchor + 1, call.round + 1):
            belief = adapt(belief, self._source.evidence(number)[self._order], welcome.forgetting)
        self._call, self._turn = None, self._source.turn_after(call.round)
        self._uplink = Uplink(
            welcome.epoch, self._life, call.round, self._anchor, pack(normalise(belief)), self._turn
        )
        return [self._uplink.on(self._up)]
