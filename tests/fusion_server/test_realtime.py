"""The real-time server with real agents, in memory, under what goes wrong in the field."""

import json
import random
import tracemalloc
from functools import partial

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import edge_agent
import fleetfuse
from fusion_core.errors import RunError
from fusion_core.node import Publication
from fusion_core.runlog import Event, LogWriter, Provenance
from tests.support import memory, textbook
from tests.support.field import Field
from tests.support.fleets import PROTOCOLS, gaussian, scenarios, trio
from tests.support.memory import TOPICS


def emulating(scenario, **options):
    field = Field(scenario, **options)
    field.start_server()
    for agent in field.scenario.agents:
        feed = edge_agent.Scripted(field.scenario, partial(edge_agent.emulated, agent=agent))
        node = edge_agent.RealTimeAgent(agent.name, TOPICS, feed)
        field.start(edge_agent.as_linked(node, agent.link, scenario.seed, agent.name))
    return field


def running(seconds=5, names="abc", protocol="asymmetric", **options):
    field = Field(trio(protocol=protocol), **options)
    field.start_server()
    field.agents = {name: field.start_agent(name) for name in names}
    field.run(seconds)
    return field


def sent_on(field, topic):
    return [json.loads(payload) for on, payload in field.wire if on == topic]


def ask(field, **request):
    epoch = field.server.status.epoch
    field.send(Publication(TOPICS.request, json.dumps({"epoch": epoch} | request).encode()))


@given(scenarios(rounds=25))
def test_on_a_good_network_the_beliefs_are_those_of_the_equations(scenario):
    field = emulating(scenario)
    field.run(27)
    expected = textbook.beliefs(scenario, *textbook.draws(scenario, memory.emulate(scenario)))
    np.testing.assert_allclose(memory.fused(field.records[:25]), expected, atol=1e-9)
    assert not any(record.dropped or record.received for record in field.records)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_shuffled_and_repeated_arrivals_give_identical_beliefs(protocol):
    def fused(fate):
        field = emulating(trio(protocol=protocol), fate=fate)
        field.run(33)
        return [record.fused for record in field.records[:30]]

    chance = random.Random(1)

    def jumbled(_node, message):
        return [chance.uniform(0, 0.3) for _ in range(3)] if "/up/" in message.topic else [0.01]

    assert fused(jumbled) == fused(lambda *_: [0.01])


def test_a_silent_agent_sends_nothing_and_an_uplink_is_small():
    field = running(names="a")
    field.start_agent("b", participation=0)
    field.run(1)
    field.wire.clear()
    field.run(100)
    assert TOPICS.up("b") not in dict(field.wire)
    longest = ["uplink.1", *[2**32 - 1] * 4, bytes(24), None]
    assert len(dict(field.wire)[TOPICS.up("a")]) <= len(msgpack.packb(longest)) < 100


def test_a_slow_agent_holds_up_no_round_and_its_answers_join_no_later_one():
    field = running(40, fate=lambda _node, m: [1.6 if m.topic == TOPICS.up("b") else 0.01])
    assert {tuple(speakers) for speakers in field.speakers()} == {(0, 2)}
    np.testing.assert_allclose(np.diff([record.time for record in field.records]), 1e6, atol=1)
    [late] = field.records[-1].late
    assert (late.agent, late.seconds) == (1, pytest.approx(1.61))
    status = sent_on(field, TOPICS.monitor)[-1]
    assert [agent.get("struggling", False) for agent in status["agents"]] == [False, True, False]

    patient = running(40, period=status["suggested_period"], fate=field.fate)
    assert patient.speakers()[-1] == [0, 1, 2]
    assert sent_on(patient, TOPICS.monitor)[-1]["suggested_period"] is None


@pytest.mark.parametrize("protocol", ["asymmetric", "symmetric"])
def test_agents_behind_long_delays_and_outages_all_contribute(protocol):
    delays = [0.1, 0.3, [0.1, 1.5], 1.0, 1.5]
    agents = [
        {
            "name": f"a{k}",
            "model": gaussian(0, 0.3, 0.6),
            "link": {"delay": delay, "outages": [{"start": 50 * k, "seconds": 60, "every": 300}]},
        }
        for k, delay in enumerate(delays)
    ]
    field = emulating(trio(agents=agents, protocol=protocol), period=4.0)
    field.run(1200)
    spoke = np.bincount(np.concatenate(field.speakers()).astype(int)) / len(field.records)
    np.testing.assert_allclose(spoke, 1 - 60 / 300, atol=0.03)


def test_an_emulated_link_loses_its_share_in_each_direction():
    agents = [{"name": "a", "model": gaussian(0, 1, 2), "link": {"loss": 0.3}}]
    field = emulating(trio(agents=agents))
    field.run(2000)
    assert np.mean([len(s) for s in field.speakers()]) == pytest.approx(0.7**2, abs=0.04)


def test_the_wait_for_missing_agents_ends_and_names_them(caplog):
    field = running(names="ac")
    assert 'starting without "b"' in caplog.text
    field.start_agent("b")
    field.run(2)
    assert (field.speakers()[0], field.speakers()[-1]) == ([0, 2], [0, 1, 2])


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_of_two_agents_with_one_name_one_votes_and_the_newer_is_refused(protocol, caplog):
    field = running(protocol=protocol)
    twin = field.start_agent("b")
    field.fate = lambda node, _message: [0.001 if node is twin else 0.01]
    with pytest.raises(RunError, match='conflict: another agent is already running as "b"'):
        field.run(5)
    assert 'two agents are running as "b"' in caplog.text
    field.kill(twin)
    field.run(5)
    assert {tuple(speakers) for speakers in field.speakers()} == {(0, 1, 2)}
    assert sum(Event("conflict", 1) in record.events for record in field.records) == 1


def test_a_restarted_agent_is_back_at_once_and_its_old_messages_do_not_unseat_it():
    field = running()
    old = [message for message in field.wire if message.topic == TOPICS.up("b")]
    field.kill(field.agents["b"])
    field.start_agent("b")
    field.run(2)
    for message in old:
        field.send(message)
    field.run(5)
    assert {tuple(speakers) for speakers in field.speakers()} == {(0, 1, 2)}
    assert not any("conflict" in record.dropped for record in field.records)


@pytest.mark.parametrize("protocol", ["asymmetric", "symmetric"])
def test_no_message_of_an_earlier_run_is_fused_or_obeyed(protocol):
    earlier = Field(trio(protocol=protocol))
    earlier.start_server(last_round=12)
    for name in "abc":
        earlier.start_agent(name)
    earlier.run(3)
    ask(earlier, id=1, pin={"a": "uniform"})
    earlier.run(20)
    assert earlier.server.finished
    quiet, haunted = emulating(trio(protocol=protocol)), emulating(trio(protocol=protocol))
    for message in earlier.wire:
        haunted.send(message)
        haunted.run(0.1)
    haunted.run(3)
    quiet.run(haunted.now)
    assert [r.fused for r in haunted.records[:10]] == [r.fused for r in quiet.records[:10]]
    assert not any(node.finished for node in haunted.nodes)


def test_a_second_server_stops_before_it_calls_a_round():
    field = running()
    first, logged = field.server, len(field.records)
    second = field.start_server()
    with pytest.raises(RunError, match="another server is already driving the fleet"):
        field.run(0.3)
    field.kill(second)
    field.run(3)
    assert len(field.records) == logged + 3
    epochs = {msgpack.unpackb(payload)[1] for on, payload in field.wire if on == TOPICS.round}
    assert epochs == {first.status.epoch}


def test_of_two_servers_that_began_apart_the_later_stops_when_they_meet():
    field = running(fate=lambda _node, message: [] if message.topic == TOPICS.monitor else [0.01])
    first, second = field.server, field.start_server()
    field.run(3)
    field.fate = lambda *_: [0.01]
    with pytest.raises(RunError, match="another server") as raised:
        field.run(2)
    assert raised.traceback[-1].frame.f_locals["self"].status.epoch == second.status.epoch
    field.kill(second)
    field.run(3)
    assert (field.nodes[0], field.speakers()[-1]) == (first, [0, 1, 2])


def test_a_round_that_an_outage_held_open_is_dated_to_its_deadline():
    field = running()
    field.kill(field.server)
    field.run(60)
    field.start(field.server)
    field.run(1.5)
    np.testing.assert_allclose(np.diff([r.time for r in field.records[-3:]]), [1e6, 61e6], atol=1e6)
    assert field.records[-2].time - field.records[-3].time == pytest.approx(1e6, abs=1)


def test_a_brief_live_pin_does_not_hide_the_other_rounds_from_the_analysis(tmp_path):
    field = emulating(trio(forgetting=0.2))
    with LogWriter(tmp_path, field.scenario, Provenance("emulated", period=1.0)) as log:
        field.keep = log.append
        for request in ({"id": 1, "pin": {"b": [0.01, 0.01, 0.98]}}, {"id": 2, "release": ["b"]}):
            field.run(20)
            ask(field, **request)
        field.run(800)
    analysis = fleetfuse.analyze(tmp_path)
    assert analysis.notes == [
        "Pins held in 20 of the rounds. The log-ratios are of the other rounds."
    ]
    assert analysis.log_ratio["z"].low > 0


def test_a_clock_that_jumps_changes_no_round_and_no_order():
    field = Field(trio())
    field.start_server(clock=lambda: 1.7e9 + field.now + (-9e8 if 10 < field.now < 20 else 0))
    field.start_agent("a")
    field.run(33)
    times = [record.time for record in field.records]
    assert field.speakers() == [[0]] * 30
    assert (np.diff(times) > 0).all()
    assert times[-1] / 1e6 == pytest.approx(1.7e9 + 33, abs=1)


@pytest.mark.parametrize(
    ("blocked", "words"),
    [
        (
            TOPICS.up("b"),
            f"is not being heard; check that the broker lets it publish to {TOPICS.up('b')}",
        ),
        (TOPICS.round, f"hears no rounds on {TOPICS.round}"),
    ],
)
@pytest.mark.parametrize("after", [0, 5])
def test_an_agent_says_which_path_is_broken_and_when_it_is_mended(blocked, words, after, caplog):
    field = running(after)
    field.fate = lambda _node, message: [] if message.topic == blocked else [0.01]
    field.run(30)
    assert f'agent "b" {words}' in caplog.text
    field.fate = lambda *_: [0.01]
    field.run(25)
    assert field.agents["b"].membership.worry == ""
    assert field.speakers()[-1] == [0, 1, 2]


def test_an_agent_that_starts_first_does_not_blame_the_broker_when_the_server_comes(caplog):
    field = Field(trio())
    field.start_agent("a")
    field.run(20)
    field.start_server()
    field.run(10)
    assert "hears no rounds" in caplog.text
    assert "is not being heard" not in caplog.text


def test_an_agent_that_misses_the_end_waits_and_joins_the_next_server(caplog):
    field = Field(trio())
    field.fate = lambda node, message: [] if node is a and b"end.1" in message.payload else [0.01]
    a = None
    field.start_server(last_round=3)
    a, b = field.start_agent("a"), field.start_agent("b")
    field.run(15)
    assert (a.finished, b.finished) == (False, True)
    assert f'"a" hears no rounds on {TOPICS.round} any more, and waits' in caplog.text
    field.start_server()
    field.run(4)
    assert field.speakers()[-1] == [0]


def test_a_name_in_another_letter_case_is_told_its_spelling():
    field = running()
    with pytest.raises(RunError, match='no agent "A"; did you mean "a"'):
        field.start_agent("A") and field.run(1)


def test_an_agent_recovers_from_a_false_call_far_ahead():
    field = running()
    call = ["call.1", field.server.status.epoch, 10**6, bytes(24)]
    field.send(Publication(TOPICS.round, msgpack.packb(call)))
    field.run(10)
    assert field.speakers()[-1] == [0, 1, 2]


def test_a_stranger_is_refused_and_shown():
    field = running()
    with pytest.raises(RunError, match='the scenario has no agent "d"'):
        field.start_agent("d") and field.run(1)
    field.kill(field.nodes[-1])
    field.run(1)
    assert sent_on(field, TOPICS.monitor)[-1]["strangers"] == ["d"]


def test_a_live_pin_is_logged_confirmed_obeyed_once_and_outlasts_a_restart():
    field = running()
    ask(field, id=1, pin={"B": [0.1, 0.1, 0.8]})
    field.run(0.1)
    assert sent_on(field, TOPICS.reply) == []
    field.run(1)
    [reply] = sent_on(field, TOPICS.reply)
    record = field.records[reply["round"] - 1]
    assert record.events == (Event("pin", 1),)
    np.testing.assert_allclose(np.exp(record.policy.pins[0].log_belief), [0.1, 0.1, 0.8])
    assert not field.records[reply["round"] - 2].policy.pins

    field.kill(field.server)
    field.start_server()
    field.run(3)
    assert field.records[-1].policy == record.policy
    for request in ({"id": 2, "pin": {"a": "uniform"}}, {"id": 3, "release": ["a", "b"]}) * 2:
        ask(field, **request)
        field.run(1)
    assert [len(record.policy.pins) for record in field.records[-4:]] == [2, 0, 0, 0]


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"pin": {"a": "uniform", "z": "uniform"}}, '"z" is not one of the agents'),
        ({"pin": {"a": [0.5, 0.5]}}, "belief has 2 entries, but there are 3"),
        ({"pin": {"a": [1, 0, 0]}}, "belief holds a 0"),
        ({"release": ["a"]}, '"a" is not pinned'),
    ],
)
def test_a_wrong_intervention_is_refused_whole(request_, words):
    field = running()
    ask(field, id=1, **request_)
    field.run(2)
    assert words in sent_on(field, TOPICS.reply)[0]["error"]
    assert not field.records[-1].policy.pins


def test_the_scenarios_pins_begin_and_end_on_time_across_a_restart():
    field = Field(trio(interventions=[{"agent": "b", "first_round": 4, "last_round": 6}]))
    for last in (3, 4, 6, 9):
        field.start_server(last_round=last)
        field.run(10)
    assert [record.number for record in field.records if record.policy.pins] == [4, 5, 6]


def test_each_decision_is_published_as_json_after_its_round_is_logged():
    field = Field(trio())
    field.keep = lambda record: field.records.append((record, len(sent_on(field, TOPICS.decision))))
    field.start_server()
    field.start_agent("a")
    field.run(8)
    decisions = sent_on(field, TOPICS.decision)
    for (record, published_before), decision in zip(field.records, decisions, strict=True):
        belief = dict(zip("xyz", np.exp(np.frombuffer(record.fused)), strict=True))
        assert published_before == record.number - 1
        assert decision == {
            "round": record.number,
            "decision": max(belief, key=belief.get),
            "belief": pytest.approx(belief),
            "time": record.time / 1e6,
            "speakers": 1,
        }


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_extreme_likelihoods_stay_finite(protocol):
    agents = [{"name": n, "participation": 0.5, "model": gaussian(0, 4e3, 9e3)} for n in "ab"]
    chance = random.Random(1)
    field = emulating(trio(agents=agents, protocol=protocol), fate=lambda *_: [chance.random()])
    field.run(500)
    fused = memory.fused(field.records)
    assert np.isfinite(fused).all()
    assert fused[-1, 1] < -1e8


def spoilt(chance, payload):
    """A message that is wrong in form, or names a round or a belief that cannot be."""
    message = msgpack.unpackb(payload)
    match chance.randrange(6):
        case 0:
            return chance.randbytes(chance.randrange(80))
        case 1:
            return payload[: chance.randrange(len(payload) - 1)]
        case 2:
            message[5] = np.array([0, chance.choice([np.nan, np.inf, -np.inf, 1e200]), 0]).tobytes()
        case 3:
            message[5] = chance.randbytes(chance.choice([0, 8, 23, 32, 4000]))
        case 4:
            message[chance.randrange(1, 6)] = chance.choice([-1, 2**40, "x", None, [[[]]], 0.5])
        case 5:
            message[3] = message[4] = chance.randrange(2**32)
    return msgpack.packb(message)


def test_100_000_malformed_messages_change_no_belief_and_take_no_memory():
    protocol = "symmetric"
    quiet, field = emulating(trio(protocol=protocol)), emulating(trio(protocol=protocol))
    field.run(5)
    chance, sizes = random.Random(1), []
    real = [p for on, p in field.wire if on == TOPICS.up("a") and b"uplink" in p][-1]
    for batch in range(10):
        if batch == 7:
            tracemalloc.start()
        for _ in range(10_000):
            topic = chance.choice([TOPICS.up("a"), TOPICS.request, TOPICS.monitor, None])
            topic = topic or TOPICS.up(str(chance.random()))
            assert field.server.receive(topic, spoilt(chance, real), field.now) == []
        field.run(1)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    quiet.run(field.now)
    assert [r.fused for r in field.records] == [r.fused for r in quiet.records]
    assert sum(sum(record.dropped.values()) for record in field.records) == 100_000
    assert sizes[-1] - sizes[-3] < 20_000  # a byte for each message


ANYTHING = st.recursive(
    st.none() | st.integers(-1, 9) | st.floats() | st.text(max_size=3) | st.binary(max_size=30),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=4,
)


@given(st.data())
def test_no_altered_message_crashes_the_server_or_an_agent(data):
    field = running(3, protocol=data.draw(st.sampled_from(PROTOCOLS)))
    packed = [m for m in field.wire if m.topic not in (TOPICS.monitor, TOPICS.decision)]
    for topic, payload in data.draw(st.lists(st.sampled_from(packed), max_size=10)):
        message = msgpack.unpackb(payload)
        message[data.draw(st.integers(0, len(message) - 1))] = data.draw(ANYTHING)
        field.send(Publication(topic, msgpack.packb(message)))
    field.run(12)
    assert np.isfinite(memory.fused(field.records)).all()
    assert field.speakers()[-1] == [0, 1, 2]


def test_an_agent_matches_hypotheses_by_name_and_stops_on_a_mismatch():
    def joined(hypotheses, means):
        field = Field(trio())
        own = trio(hypotheses=hypotheses, agents=[{"name": "a", "model": gaussian(*means)}])
        own = replace(own, rounds=100)
        field.start_server()
        field.start_agent(
            "a", edge_agent.Scripted(own, partial(edge_agent.emulated, agent=own.agents[0]))
        )
        field.run(8)
        return memory.fused(field.records)

    np.testing.assert_allclose(joined(["Z", "x", "y"], [2, 0, 1]), joined([*"xyz"], [0, 1, 2]))
    with pytest.raises(RunError, match='hypotheses are "x", "y", "z", but this agent'):
        joined([*"xyw"], [0, 1, 2])
