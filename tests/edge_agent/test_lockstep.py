"""The agent against a hand-made server, which speaks plain msgpack."""

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agent import LockstepAgent
from fusion_core.errors import RunError
from tests.support import memory
from tests.support.fleets import trio

EPOCH = 7
SCORES = {"name": "a", "model": {"kind": "scores"}}


def packed(*probabilities):
    return np.log(probabilities).astype("<f8").tobytes()


class Conversation:
    def __init__(self):
        scenario = trio(rounds=3, agents=[SCORES])
        [source] = memory.from_arrays(scenario, [np.tile([0.5, 0.25, 0.25], (3, 1))])
        self.agent = LockstepAgent("a", memory.TOPICS, source)
        [hello] = self.agent.tick(0.0)
        self.life = msgpack.unpackb(hello.payload)[1]

    def say(self, *message):
        answers = self.agent.receive(memory.TOPICS.round, msgpack.packb(message), 0.0)
        return [msgpack.unpackb(answer.payload) for answer in answers]

    def welcome(self, protocol="asymmetric", hypotheses="xyz"):
        return self.say("welcome.1", EPOCH, self.life, protocol, list(hypotheses), 0.0)


def belief_in(uplink):
    return np.exp(np.frombuffer(uplink[5], "<f8"))


def test_hello_is_repeated_until_it_is_answered():
    talk = Conversation()
    assert [len(talk.agent.tick(now)) for now in (0.01, 1, 2)] == [0, 1, 1]
    talk.welcome()
    assert talk.agent.tick(60) == []


def test_a_call_that_overtakes_the_welcome_waits_for_it():
    talk = Conversation()
    assert talk.say("call.1", EPOCH, 1, packed(0.2, 0.4, 0.4)) == []
    [uplink] = talk.welcome()
    assert [*uplink[:5], uplink[6]] == ["uplink.1", EPOCH, talk.life, 1, 0, 2]
    np.testing.assert_allclose(belief_in(uplink), [1 / 3] * 3)
    assert talk.say("call.1", EPOCH, 1, packed(0.2, 0.4, 0.4)) == [uplink]


def test_a_symmetric_contributor_awaits_its_downlink():
    talk = Conversation()
    talk.welcome("symmetric")
    talk.say("call.1", EPOCH, 1, None)
    assert talk.say("call.1", EPOCH, 2, None) == []
    assert talk.say("downlink.1", EPOCH + 1, 1, packed(0.9, 0.05, 0.05)) == []
    [uplink] = talk.say("downlink.1", EPOCH, 1, packed(0.2, 0.2, 0.6))
    np.testing.assert_allclose(belief_in(uplink), [2 / 6, 1 / 6, 3 / 6])


def test_hypotheses_are_matched_by_name():
    talk = Conversation()
    talk.welcome(hypotheses="zxy")
    [uplink] = talk.say("call.1", EPOCH, 1, packed(1, 1, 1))
    np.testing.assert_allclose(belief_in(uplink), [0.25, 0.5, 0.25])
    with pytest.raises(RunError, match="but this agent's model is for"):
        Conversation().welcome(hypotheses="xyw")


def test_a_refusal_stops_the_agent_with_the_reason():
    talk = Conversation()
    assert talk.say("refusal.1", talk.life ^ 1, "for someone else") == []
    with pytest.raises(RunError, match="refused this agent: no room"):
        talk.say("refusal.1", talk.life, "no room")


def test_only_its_own_server_can_call_or_end_it():
    talk = Conversation()
    talk.welcome()
    assert talk.say("call.1", EPOCH + 1, 1, packed(1, 1, 1)) == []
    talk.say("end.1", EPOCH + 1)
    assert not talk.agent.finished
    talk.say("end.1", EPOCH)
    assert talk.agent.finished


@given(st.binary(max_size=60))
def test_rubbish_gets_no_answer_and_does_no_harm(rubbish):
    talk = Conversation()
    talk.welcome()
    assert talk.agent.receive(memory.TOPICS.round, rubbish, 0.0) == []
    assert talk.say("call.1", EPOCH, 1, packed(np.inf, 1, 1)) == []
    assert len(talk.say("call.1", EPOCH, 1, packed(1, 1, 1))) == 1
