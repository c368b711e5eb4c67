"""Exposure, against real pins: in the mean at every round, by brute force, and in simulation."""

import itertools

import numpy as np
import pytest
from click.testing import CliRunner

import fleetfuse
from fleetfuse.cli import main
from fusion_core.errors import InputError
from fusion_core.scenario.reader import resolve
from impact_analysis.theory.mean import mean_log_ratios
from tests.support.fleets import PROTOCOLS, gaussian, paper_table

NAMES = ["x", "y", "z"]


def unlike(protocol, forgetting):
    random = np.random.default_rng([PROTOCOLS.index(protocol), bool(forgetting)])
    agents = [
        {
            "name": f"a{k}",
            "weight": random.uniform(1, 2),
            "participation": random.uniform(0.4, 1),
            "model": gaussian(*(random.permutation(3) + random.normal(0, 0.2, 3))),
        }
        for k in range(5)
    ]
    truth = [{"round": 1, "state": "x"}, {"round": 51, "state": "z"}]
    keys = {"protocol": protocol, "forgetting": forgetting, "rounds": 100}
    return {"hypotheses": NAMES, "truth": truth, "agents": agents, **keys}


def lying(table, agents, strength, truth, towards):
    belief = [strength * (name == towards) for name in table["hypotheses"]]
    return table | {"truth": truth, "interventions": [{"agent": agents, "log_belief": belief}]}


def settled(table, towards):
    """By the recursion for the mean, which does not use the closed form's numerator."""
    return mean_log_ratios(resolve(table, rounds=300))[-1, NAMES.index(towards)]


@pytest.mark.parametrize("forgetting", [0.0, 0.1])
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_weaker_lie_and_no_smaller_coalition_overturns_the_decision(protocol, forgetting):
    table = unlike(protocol, forgetting)
    pairs = [(truth, wrong) for truth in "xz" for wrong in NAMES if wrong != truth]

    def overturns(agents, strength):
        for pair in pairs:
            pinned = fleetfuse.theory(lying(table, agents, strength, *pair), protocols=protocol)
            if min(pinned[protocol].log_ratio.values()) <= 0:
                return True
        return False

    prediction = fleetfuse.theory(table, protocols=protocol, strength=0.5)[protocol]
    for name, agent in list(prediction.agents.items())[:2]:
        lie = agent.weakest_lie
        told = lying(table, name, lie.strength, lie.truth, lie.towards)
        assert settled(told, lie.towards) == pytest.approx(0, abs=1e-3)
        assert not overturns(name, 0.999 * lie.strength)

    found = prediction.exposure.coalition
    assert len(found.agents) > 1
    assert settled(lying(table, found.agents, 0.5, found.truth, found.towards), found.towards) < 0
    smaller = itertools.combinations(prediction.agents, len(found.agents) - 1)
    assert not any(overturns(list(agents), 0.5) for agents in smaller)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_simulated_decisions_turn_at_the_weakest_lie(protocol):
    table = paper_table(forgetting=0.05, rounds=200)
    lie = fleetfuse.theory(table)[protocol].agents["agent-2"].weakest_lie

    def accuracy(factor):
        told = lying(table, "agent-2", factor * lie.strength, "H0", "H1")
        return fleetfuse.simulate(told, protocols=protocol, trials=200)[protocol].accuracy

    assert accuracy(0.8) > 0.55 > 0.45 > accuracy(1.2)


def test_a_large_fleet_needs_a_coalition_in_proportion():
    # Each withholds 0.5 nats and pulls by 9.5, against 0.5 × 2,000: a tie at exactly 100.
    agents = [{"name": "car", "count": 2000, "model": gaussian(0, 1)}]
    table = paper_table(agents=agents, interventions=[])
    prediction = fleetfuse.theory(table, protocols="synchronous", strength=9.5)["synchronous"]
    assert len(prediction.exposure.coalition.agents) == 100
    assert prediction.exposure.coalition.weight == pytest.approx(0.05)
    assert prediction.agents["car-7"].weakest_lie.strength == pytest.approx(999.5)


def test_the_unheard_have_no_lie_and_the_indispensable_need_none():
    agents = [
        {"name": "only", "model": gaussian(0, 1)},
        {"name": "mute", "participation": 0, "model": gaussian(0, 1)},
        {"name": "off", "weight": 0, "model": gaussian(0, 1)},
    ]
    found = fleetfuse.theory(paper_table(agents=agents, interventions=[]), strength=0)["symmetric"]
    assert [a.weakest_lie and a.weakest_lie.strength for a in found.agents.values()] == [
        0,
        None,
        None,
    ]
    assert found.exposure.coalition.agents == ["only"]


def test_a_state_that_the_fleet_cannot_decide_is_named_and_left_out():
    table = {"hypotheses": NAMES, "agents": [{"name": "a", "count": 3, "model": gaussian(0, 0, 1)}]}
    exposure = fleetfuse.theory(table)["asymmetric"].exposure
    assert (exposure.wrong_states, exposure.coalition.truth) == (["x", "y"], "z")
    assert fleetfuse.theory(table | {"truth": "x"})["asymmetric"].exposure.coalition is None


def test_the_command_prints_the_exposure():
    flags = ["theory", "paper", "--protocol", "synchronous", "--strength", "1.5"]
    text = CliRunner().invoke(main, flags).stdout
    assert "2.38" in text  # Theorem 1 for agent 1
    assert '2 agents ("agent-2", "agent-4") with 25.0% of the weight' in text


@pytest.mark.parametrize("strength", [-1, float("nan"), float("inf")])
def test_a_strength_out_of_range_is_refused(strength):
    with pytest.raises(InputError, match="strength cannot be"):
        fleetfuse.theory("paper", strength=strength)
