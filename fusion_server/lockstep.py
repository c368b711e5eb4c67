"""The server's side of the lockstep protocol, as a state machine without I/O.

A round's record is kept before anything reveals the round. The first round opens when every agent
has said hello. Each hello and uplink names the sender's next turn, so a round closes as soon as
everyone due has answered, and silent agents send nothing. When nothing arrives for a while, those
who are due are called again, and in the end named in an error.

A message that does not belong is counted by kind and left out.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from fusion_core import messages
from fusion_core.arrays import pack
from fusion_core.errors import RunError, listing, quote
from fusion_core.messages import Call, Downlink, End, Hello, Refusal, Uplink, Welcome
from fusion_core.node import Node, Publication
from fusion_core.runlog import Round
from fusion_core.topics import Topics
from fusion_server.fusion import Fusion

REMIND_SECONDS = 2.0
GIVE_UP_SECONDS = 45.0
_TICK_SECONDS = 0.2
_BURST = 2000  # rounds closed in one step when nobody is due, so that the caller is never starved


@dataclass
class _Member:
    index: int
    name: str
    life: int | None = None
    last_fused: int = 0
    downlink: Publication | None = None


class LockstepServer(Node):
    bursty = True

    def __init__(self, fusion: Fusion, topics: Topics, keep: Callable[[Round], None]) -> None:
        self.scenario = scenario = fusion.scenario
        self.subscriptions = (topics.up("+"),)
        self._topics = topics
        self._keep = keep
        self._symmetric = scenario.protocol == "symmetric"
        self._epoch = messages.random_id()
        self._fusion = fusion
        self._members = {a.name: _Member(index, a.name) for index, a in enumerate(scenario.agents)}
        self._not_joined = set(self._members)
        self._due: defaultdict[int, set[str]] = defaultdict(set)
        self._contributors: list[_Member] = []
        self._called = 0
        self._dropped: Counter[str] = Counter()
        self._quiet_since: float | None = None
        self._reminded_at = float("-inf")

    def receive(self, topic: str, payload: bytes, now: float) -> list[Publication]:
        name = self._topics.agent_of(topic)
        replies: list[Publication] = []
        try:
            match messages.from_agent(payload):
                case Uplink() as uplink:
                    self._take(name, uplink, now)
                case Hello() as hello:
                    replies.append(self._greet(name, hello, now).on(self._topics.down(name)))
        except messages.MalformedError:
            self._dropped["invalid"] += 1
        return replies + self._advance(now)

    def tick(self, now: float) -> list[Publication]:
        self.wake_at = now + _TICK_SECONDS
        if self._quiet_since is None:
            self._quiet_since = now
        outputs = self._advance(now)
        awaited = self._not_joined or self._due.get(self._fusion.round)
        if outputs or not awaited or self.finished:
            return outputs
        if now - self._quiet_since >= GIVE_UP_SECONDS:
            what = "to join" if self._not_joined else f"to answer round {self._fusion.round:,}"
            raise RunError(f"waited {GIVE_UP_SECONDS:.0f} s for {listing(sorted(awaited))} {what}")
        # Reminding a crowd that is only slow would slow it further.
        pause = REMIND_SECONDS * min(max(1, len(awaited) / 100), 10)
        if self._not_joined or now - max(self._quiet_since, self._reminded_at) < pause:
            return []
        self._reminded_at = now
        for name in sorted(awaited):
            if (downlink := self._members[name].downlink) is not None:
                outputs.append(downlink)
            outputs.append(self._call().on(self._topics.down(name)))
        return outputs

    def _greet(self, name: str, hello: Hello, now: float) -> Welcome | Refusal:
        member = self._members.get(name)
        if member is None:
            self._dropped["unknown_agent"] += 1
            return Refusal(hello.life, f"the scenario has no agent {quote(name)}")
        if member.life is None:
            self._expect(name, hello.turn, after=0)
            member.life = hello.life
            self._not_joined.remove(name)
            self._quiet_since = now
        elif member.life != hello.life:
            self._dropped["conflict"] += 1
            return Refusal(hello.life, f"another agent has already joined as {quote(name)}")
        scenario = self.scenario
        return Welcome(
            self._epoch, hello.life, scenario.protocol, scenario.hypotheses, scenario.forgetting
        )

    def _take(self, name: str, uplink: Uplink, now: float) -> None:
        member = self._members.get(name)
        if member is None:
            self._dropped["unknown_agent"] += 1
        elif uplink.epoch != self._epoch:
            self._dropped["other_epoch"] += 1
        elif uplink.life != member.life:
            self._dropped["conflict"] += 1
        elif uplink.round == member.last_fused:
            self._dropped["duplicate"] += 1
        elif uplink.round < self._fusion.round:
            self._dropped["late"] += 1
        else:
            due = self._due.get(self._called, set())
            anchor = member.last_fused if self._symmetric else self._called - 1
            if name not in due or (uplink.round, uplink.anchor) != (self._called, anchor):
                raise messages.MalformedError
            belief = messages.read_belief(uplink.belief, len(self.scenario.hypotheses))
            self._expect(name, uplink.turn, after=uplink.round)
            self._fusion.add(member.index, uplink.anchor, belief)
            member.last_fused = uplink.round
            self._contributors.append(member)
            due.remove(name)
            self._quiet_since = now

    def _expect(self, name: str, turn: int | None, *, after: int) -> None:
        if turn is not None:
            if turn <= after:
                raise messages.MalformedError
            self._due[turn].add(name)

    def _advance(self, now: float) -> list[Publication]:
        """Close each round that awaits nobody, and call the first that does."""
        outputs: list[Publication] = []
        pause_at = self._fusion.round + _BURST
        while not (self._not_joined or self.finished):
            if self._fusion.round == pause_at:
                self.wake_at = now
            elif not self._due.get(self._fusion.round):
                outputs += self._close()
                continue
            elif self._called != self._fusion.round:
                self._called, self._quiet_since = self._fusion.round, now
                outputs.append(self._call().on(self._topics.round))
            break
        return outputs

    def _close(self) -> list[Publication]:
        record = self._fusion.close(self._dropped)
        self._keep(record)
        self.finished = record.number == self.scenario.rounds
        self._due.pop(record.number, None)
        outputs = []
        if self._symmetric:
            downlink = Downlink(self._epoch, record.number, record.fused)
            for member in self._contributors:
                member.downlink = downlink.on(self._topics.down(member.name))
                outputs.append(member.downlink)
        self._contributors, self._dropped = [], Counter()
        if self.finished:
            outputs.append(End(self._epoch).on(self._topics.round))
        return outputs

    def _call(self) -> Call:
        fused = None if self._symmetric else pack(self._fusion.fused)
        return Call(self._epoch, self._fusion.round, fused)
