"""Agents and the server together, in memory."""

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support import memory, textbook
from tests.support.fleets import PROTOCOLS, gaussian, paper, scenarios, trio


@settings(max_examples=100)
@given(scenarios())
def test_beliefs_are_those_of_the_papers_equations(scenario):
    expected = textbook.beliefs(scenario, *textbook.draws(scenario, memory.emulate(scenario)))
    np.testing.assert_allclose(memory.fused(memory.drive(scenario)), expected, atol=1e-10)


@given(scenarios(), st.integers())
def test_lost_repeated_and_shuffled_messages_change_no_bit(scenario, seed):
    faults = memory.Faults(seed, loss=0.08, repeats=0.2, shuffled=True)
    calm, stormy = memory.drive(scenario), memory.drive(scenario, faults=faults)
    assert [(r.speakers, r.beliefs, r.fused) for r in stormy] == [
        (r.speakers, r.beliefs, r.fused) for r in calm
    ]


def test_the_server_needs_no_model():
    scenario = paper(rounds=50)
    blind = replace(scenario, agents=tuple(replace(a, model=None) for a in scenario.agents))
    np.testing.assert_array_equal(
        memory.fused(memory.drive(blind, memory.emulate(scenario))),
        memory.fused(memory.drive(scenario)),
    )


def test_under_the_symmetric_protocol_only_contributors_hear_the_fused_belief():
    scenario, wire = paper(rounds=60, protocol="symmetric"), []
    for record in memory.drive(scenario, wire=wire):
        spoke = np.frombuffer(record.speakers, "<u2")
        told = {topic for topic, payload in wire if record.fused in payload}
        assert told == {memory.TOPICS.down(scenario.agents[k].name) for k in spoke}


def test_a_silent_agent_sends_nothing_and_an_uplink_is_small():
    wire = []
    records = memory.drive(trio(rounds=200), wire=wire)
    uplinks = [payload for _, payload in wire if msgpack.unpackb(payload)[0] == "uplink.1"]
    assert len(uplinks) == sum(len(record.speakers) // 2 for record in records) < 500
    assert max(map(len, uplinks)) <= 60


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_extreme_likelihoods_and_pins_stay_finite(protocol):
    agents = [{"name": "a", "count": 3, "participation": 0.5, "model": gaussian(0, 3e3, -3e3)}]
    pins = [{"agent": "a-1", "log_belief": [-1e6, 0, 0], "last_round": 100}]
    scenario = trio(agents=agents, interventions=pins, protocol=protocol, rounds=300)
    fused = memory.fused(memory.drive(scenario))
    assert np.isfinite(fused).all()
    assert fused[-1, 1] < -1e8


def test_a_fleet_that_never_speaks_still_ends():
    scenario = trio(
        agents=[{"name": "a", "participation": 0, "model": gaussian(0, 1, 2)}], rounds=5000
    )
    np.testing.assert_allclose(memory.fused(memory.drive(scenario)), np.full((5000, 3), -np.log(3)))
