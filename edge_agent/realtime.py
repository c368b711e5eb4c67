"""An agent's side of real-time rounds, as a state machine without I/O.

The agent answers only the newest call, and only in the first half of its round, since a later
answer would probably miss the deadline. It never waits for the server and never repeats an uplink.

Its belief is a base, faded, plus its own evidence since. Under the symmetric protocol the base is
its last uplink, until the downlink that answers that very uplink takes its place. The anchor tells
the server which of the two it was, so the server can count each piece of evidence exactly once.
"""

import math
from collections.abc import Callable

import numpy as np

from edge_agent.feed import Feed
from edge_agent.membership import Membership
from fusion_core import messages
from fusion_core.arrays import Floats, pack
from fusion_core.errors import RunError
from fusion_core.messages import Call, Downlink, End, Refusal, Start, Uplink, Welcome
from fusion_core.node import Node, Publication
from fusion_core.rules import adapt, fade, normalise
from fusion_core.topics import Topics

_LONGEST_CATCH_UP = 100_000  # rounds

OnFused = Callable[[Welcome, int, Floats], None]
"""Hears each fused belief that reaches the agent, with its round."""


class _Belief:
    """Of one life. All zeros is uniform."""

    def __init__(self, welcome: Welcome) -> None:
        self._forgetting = welcome.forgetting
        self._base = np.zeros(len(welcome.hypotheses))
        self._own: Floats | None = None
        self.round = self._base_round = welcome.round - 1
        self.anchor = 0

    def observe(self, number: int, evidence: Floats) -> None:
        if self._own is not None:
            if skipped := number - 1 - self.round:
                self._own = fade(self._own, self._forgetting, skipped)
            evidence = adapt(self._own, evidence, self._forgetting)
        self._own, self.round = evidence, number

    def speak(self) -> Floats:
        """Call it after `observe`."""
        assert self._own is not None
        base = fade(self._base, self._forgetting, self.round - self._base_round)
        self._base, self._base_round, self._own = normalise(base + self._own), self.round, None
        return self._base

    def build_on(self, number: int, fused: Floats) -> None:
        self._base, self._base_round, self.anchor = fused, number, number

    def forget(self) -> None:
        self._own = None


class RealTimeAgent(Node):
    def __init__(
        self, name: str, topics: Topics, feed: Feed, on_fused: OnFused | None = None
    ) -> None:
        self.subscriptions = topics.for_agent(name).reads
        self.membership = Membership(name, topics)
        self._up, self._feed, self._on_fused = topics.up(name), feed, on_fused
        self._round = self._spoke_in = self._reported = 0
        self._open_until = -math.inf
        self._unseen = False  # a call gets one look, however short its round
        self._early: tuple[Call, float] | None = None  # a call that came before its welcome

    def connect(self, now: float) -> None:
        self.membership.connect(now)

    def receive(self, topic: str, payload: bytes, now: float) -> list[Publication]:
        try:
            self._handle(message := messages.from_server(payload), now)
        except messages.MalformedError:
            return []
        if not isinstance(message, Downlink):
            self.wake_at = now  # so that only the last of a backlog of calls is answered
        return []

    def tick(self, now: float) -> list[Publication]:
        is_open = self._unseen or now < self._open_until
        publications = self._answer(now) if is_open else []
        publications += self.membership.tick(now)
        self.wake_at = self.membership.wake_at
        self.finished = self.finished or self._feed.exhausted
        return publications

    def _handle(self, message: messages.Message, now: float) -> None:
        membership, welcome = self.membership, self.membership.welcome
        match message:
            case Call() if welcome is not None and message.epoch == welcome.epoch:
                if message.round > self._round:
                    self._open(welcome, message, now)
                    self._unseen = True
            case Downlink() if welcome is not None and message.epoch == welcome.epoch:
                fused = self._take_fused(welcome, message.round, message.belief)
                if message.round == self._spoke_in and message.life == welcome.life:
                    self._belief.build_on(message.round, fused)
            case Start() if welcome is not None and message.epoch == welcome.epoch:
                membership.hear_round(now)
            case End() if welcome is not None and message.epoch == welcome.epoch:
                self.finished = True
            case Call() | Start():
                membership.hear_stranger(now)
                self._early = (message, now) if isinstance(message, Call) else self._early
            case Welcome():
                if membership.accept(message, self._round, now):
                    self._join(message)
            case Refusal() if message.life in (membership.next_life, welcome and welcome.life):
                raise RunError(f"the server refused this agent: {message.reason}")

    def _join(self, welcome: Welcome) -> None:
        self._feed.join(welcome)
        self._belief = _Belief(welcome)
        self._round, self._open_until = welcome.round - 1, -math.inf
        self._spoke_in, self._reported, self._unseen = -1, 0, False
        early, self._early = self._early, None
        if early is not None and early[0].epoch == welcome.epoch and early[0].round > self._round:
            self._open(welcome, *early)

    def _open(self, welcome: Welcome, call: Call, now: float) -> None:
        if welcome.protocol != "symmetric":
            self._belief.build_on(
                call.round - 1, self._take_fused(welcome, call.round - 1, call.belief)
            )
            self._belief.forget()
        self._round, self._open_until = call.round, now + welcome.period / 2
        self.membership.hear_round(now)

    def _take_fused(self, welcome: Welcome, number: int, packed: bytes | None) -> Floats:
        fused = messages.read_belief(packed, len(welcome.hypotheses))
        if self._on_fused is not None and number > self._reported:
            self._reported = number
            self._on_fused(welcome, number, fused)
        return fused

    def _answer(self, now: float) -> list[Publication]:
        welcome, number = self.membership.welcome, self._round
        belief, feed = self._belief, self._feed
        assert welcome is not None
        self._unseen = False
        speaks = feed.speaks(number)
        if feed.recalls and not speaks:
            self._open_until = -math.inf  # it is cheaper to catch up when there is something to say
            return []
        if (evidence := feed.observe(number)) is None:
            return []
        self._open_until = -math.inf
        if welcome.protocol == "symmetric" and belief.round + 1 < number:
            missed = range(max(belief.round + 1, number - _LONGEST_CATCH_UP), number)
            for earlier, seen in feed.recall(missed):
                belief.observe(earlier, seen)
        belief.observe(number, evidence)
        if not speaks:
            return []
        self._spoke_in = number
        self.membership.spoke(number, now)
        uplink = Uplink(welcome.epoch, welcome.life, number, belief.anchor, pack(belief.speak()))
        return [uplink.on(self._up)]
