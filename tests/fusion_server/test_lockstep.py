"""The server against hand-made agents, which speak plain msgpack."""

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fusion_core.errors import RunError
from fusion_server import Fusion, LockstepServer
from tests.support.fleets import trio
from tests.support.memory import TOPICS

BELIEF = np.log([0.5, 0.3, 0.2]).tobytes()


class Conversation:
    def __init__(self, joined="ab"):
        scenario = trio(agents=[{"name": "a"}, {"name": "b"}], rounds=5)
        self.records = []
        self.server = LockstepServer(Fusion(scenario), TOPICS, self.records.append)
        self.server.tick(0)
        for name in joined:
            self.epoch = msgpack.unpackb(self.say(name, "hello.1", 1, 1)[0].payload)[1]

    def say(self, name, *message):
        return self.server.receive(TOPICS.up(name), msgpack.packb(message), 0)

    def uplink(self, name, number, **changes):
        fields = {"epoch": self.epoch, "life": 1, "round": number, "anchor": number - 1}
        fields |= {"belief": BELIEF, "turn": number + 1} | changes
        return self.say(name, "uplink.1", *fields.values())

    def finish_round(self, number):
        self.uplink("a", number)
        self.published = self.uplink("b", number)
        return self.records[-1]


def test_a_round_is_logged_before_it_is_published():
    talk = Conversation()
    record = talk.finish_round(1)
    assert [msgpack.unpackb(call.payload)[2:] for call in talk.published] == [[2, record.fused]]


@pytest.mark.parametrize(
    ("name", "number", "changes", "kind"),
    [
        ("a", 2, {}, "duplicate"),
        ("a", 1, {}, "late"),
        ("c", 3, {}, "unknown_agent"),
        ("a", 3, {"epoch": 0}, "other_epoch"),
        ("a", 3, {"life": 2}, "conflict"),
        ("a", 4, {}, "invalid"),
        ("a", 3, {"anchor": 1}, "invalid"),
        ("a", 3, {"turn": 3}, "invalid"),
        ("a", 3, {"belief": BELIEF * 1000}, "invalid"),
        ("a", 3, {"belief": np.array([0, np.nan, 0]).tobytes()}, "invalid"),
        ("a", 3, {"belief": np.array([0, -np.inf, 0]).tobytes()}, "invalid"),
        ("a", 3, {"belief": np.array([1e308, -1e308, 0]).tobytes()}, "invalid"),
    ],
)
def test_a_message_that_does_not_belong_is_counted_and_left_out(name, number, changes, kind):
    talk = Conversation()
    talk.finish_round(1)
    talk.finish_round(2)
    lie = {"belief": np.log([0.01, 0.01, 0.98]).tobytes()}
    assert talk.uplink(name, number, **(lie | changes)) == []
    record = talk.finish_round(3)
    assert record.dropped == {kind: 1}
    np.testing.assert_allclose(np.frombuffer(record.fused), np.frombuffer(BELIEF))


@given(st.binary(max_size=60))
def test_rubbish_is_counted_as_invalid(rubbish):
    talk = Conversation()
    assert talk.server.receive(TOPICS.up("a"), rubbish, 0) == []
    assert talk.finish_round(1).dropped == {"invalid": 1}


@pytest.mark.parametrize(
    ("name", "reason"), [("a", 'already joined as "a"'), ("c", 'the scenario has no agent "c"')]
)
def test_a_second_life_and_a_stranger_are_refused(name, reason):
    [reply] = Conversation().say(name, "hello.1", 2, 1)
    kind, life, text = msgpack.unpackb(reply.payload)
    assert (reply.topic, kind, life) == (TOPICS.down(name), "refusal.1", 2)
    assert reason in text


def test_only_the_missing_are_called_again_and_then_they_are_named():
    talk = Conversation()
    talk.uplink("a", 1)
    assert talk.server.tick(1) == []
    assert [reminder.topic for reminder in talk.server.tick(3)] == [TOPICS.down("b")]
    with pytest.raises(RunError, match='for "b" to answer round 1'):
        talk.server.tick(60)


def test_the_wait_for_agents_to_join_ends_and_names_them():
    with pytest.raises(RunError, match='for "b" to join'):
        Conversation(joined="a").server.tick(60)
