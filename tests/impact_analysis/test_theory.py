import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from msgspec.structs import replace

import fleetfuse
from fusion_core.errors import InputError
from fusion_core.rules import PinMask
from fusion_core.scenario import Change
from fusion_core.scenario.reader import resolve
from impact_analysis.theory.fleet import Fleet
from impact_analysis.theory.mean import MeanPath, MeanStep, mean_log_ratios
from tests.support import textbook
from tests.support.fleets import PROTOCOLS, gaussian, paper, paper_table, scenarios, trio_table

# Section IV of the paper.
WEIGHTS = np.repeat([0.125, 0.075, 0.05], 4)
PARTICIPATION = np.repeat([0.8, 0.6, 0.4, 0.2], 3)
DIVERGENCE = np.tile([0.5**2 / 2, 1 / 2], 6)


def four_ways(table):
    """Synchronous, asymmetric, asymmetric idling at uniform, and symmetric."""
    silent = fleetfuse.theory(table)
    idling = fleetfuse.theory(table, protocols=["asymmetric"], idle="uniform")["asymmetric"]
    return [silent["synchronous"], silent["asymmetric"], idling, silent["symmetric"]]


def lying(c, **changes):
    return paper_table(interventions=[{"agent": "agent-1", "log_belief": [c, 0]}], **changes)


@pytest.mark.parametrize(
    ("p", "c", "expected"),
    [
        (0.8, 0, [2.375, 1.60625, 1.285, 3.0836]),
        (0.8, -10, [-7.625, -8.39375, -6.715, -6.9164]),
        (0.3, 0, [2.375, 4.2833, 1.285, 8.2230]),
    ],
)
def test_reference_log_ratios(p, c, expected):
    table = lying(c)
    table["agents"][0]["participation"] = p
    predictions = four_ways(table)
    assert [each.log_ratio["H1"] for each in predictions] == pytest.approx(expected, abs=5e-5)
    impacts = [1 - 1 / (1 + math.exp(-value)) for value in expected]
    assert [each.impact for each in predictions] == pytest.approx(impacts, rel=1e-4)


def test_reference_fairness_and_threshold():
    predictions = four_ways("paper")
    fairness = [each.fairness for each in predictions]
    assert fairness == pytest.approx([0.472, 0.382, 0.675, 0.316], abs=5e-4)
    threshold = predictions[1].agents["agent-1"].threshold["H1"]
    assert threshold == pytest.approx(8.993, abs=5e-4)
    _, _, printed, symmetric = four_ways(lying(-threshold))
    assert printed.log_ratio["H1"] == pytest.approx(symmetric.log_ratio["H1"])


@pytest.mark.parametrize("m", range(12))
def test_theorems_1_to_3_and_eq_17_as_printed(m):
    w, p, d = (np.delete(values, m) for values in (WEIGHTS, PARTICIPATION, DIVERGENCE))
    w_m, p_m = WEIGHTS[m], PARTICIPATION[m]
    eq_11 = (w * d).sum() / w_m
    eq_13 = (w * p * d).sum() / w_m
    eq_15 = (w * d / (1 - w * (1 - p))).sum() / (w_m * p_m)
    eq_17 = (w * d / (w_m * (1 - p_m)) * (1 / (p_m * (1 - w * (1 - p))) - p)).sum()
    agents = [each.agents[f"agent-{m + 1}"] for each in four_ways("paper")]
    found = [agent.log_ratio["H1"] for agent in agents]
    assert found == pytest.approx([eq_11, eq_13 / p_m, eq_13, eq_15])
    assert agents[3].threshold["H1"] == pytest.approx(eq_17)


def exact_mean(scenario):
    """Sum over every pattern of participation. The rules are linear, so mean evidence serves."""
    rounds, agents = scenario.rounds, scenario.agents
    states = scenario.states(range(1, rounds + 1))
    means = np.array([agent.model.mean for agent in agents])
    likelihoods = np.exp([-((means - means[:, [state]]) ** 2) / 2 for state in states])
    p = np.array([scenario.participation(agent) for agent in agents])
    total = 0
    for pattern in itertools.product([False, True], repeat=rounds * len(agents)):
        speaks = np.reshape(pattern, (rounds, -1))
        if chance := np.where(speaks, p, 1 - p).prod():
            total += chance * textbook.beliefs(scenario, likelihoods, speaks)
    return total[np.arange(rounds), states][:, None] - total


@given(scenarios(rounds=4).filter(lambda scenario: len(scenario.agents) <= 2))
def test_the_mean_at_every_round_is_the_sum_over_all_patterns_of_participation(scenario):
    np.testing.assert_allclose(mean_log_ratios(scenario), exact_mean(scenario), atol=1e-10)


@settings(max_examples=15)
@given(scenarios(rounds=1500))
def test_skipping_ahead_once_the_mean_has_settled_changes_nothing(scenario):
    cuts = [Change(n, int(scenario.states(range(n, n + 1))[0])) for n in range(1, 1500, 50)]
    # Phases this short are stepped through round by round.
    stepped = replace(
        scenario, truth=tuple(sorted({*cuts, *scenario.truth}, key=lambda c: c.round))
    )
    np.testing.assert_allclose(mean_log_ratios(scenario), mean_log_ratios(stepped), atol=1e-8)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("forgetting", [0.0, 0.1, 1.0])
@pytest.mark.parametrize("idle", ["silent", "uniform"])
def test_the_steady_state_is_where_the_mean_ends_up(protocol, forgetting, idle):
    pins = [{"agent": "b", "belief": [0.2, 0.3, 0.5], "idle": idle}, {"agent": "c"}]
    table = trio_table(protocol=protocol, forgetting=forgetting, interventions=pins, rounds=400)
    steady = fleetfuse.theory(table)[protocol].log_ratio
    np.testing.assert_allclose(
        [0, *steady.values()], mean_log_ratios(resolve(table))[-1], atol=1e-9
    )


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_with_nobody_pinned_and_no_forgetting_the_log_ratio_grows(protocol):
    table = paper_table(protocol=protocol, interventions=[], rounds=300)
    prediction = fleetfuse.theory(table)[protocol]
    assert (prediction.log_ratio, prediction.impact) == ({"H1": math.inf}, 0)
    step = np.diff(mean_log_ratios(resolve(table))[-2:, 1])[0]
    assert prediction.growth["H1"] == pytest.approx(step)


def test_with_forgetting_impact_is_the_drop_from_nobody_pinned():
    def doubt(table):
        return 1 / (1 + math.exp(fleetfuse.theory(table)["symmetric"].log_ratio["H1"]))

    table = paper_table(forgetting=0.1)
    expected = doubt(table) - doubt(table | {"interventions": []})
    prediction = fleetfuse.theory(table)["symmetric"]
    assert [prediction.impact, prediction.agents["agent-1"].impact] == pytest.approx([expected] * 2)


def test_a_changing_truth_averages_the_states_by_their_rounds():
    def impact(truth):
        table = trio_table(truth=truth, forgetting=0.1, rounds=100)
        return fleetfuse.theory(table)["asymmetric"].agents["a"].impact

    schedule = [{"round": 1, "state": "x"}, {"round": 26, "state": "z"}]
    assert impact(schedule) == pytest.approx(0.25 * impact("x") + 0.75 * impact("z"))


def test_shares_survive_in_a_fleet_whose_impacts_round_to_zero():
    agents = [
        {"name": "car", "count": 3000, "model": gaussian(0, 1)},
        {"name": "bus", "weight": 1.001, "model": gaussian(0, 1)},
    ]
    found = fleetfuse.theory(paper_table(agents=agents, interventions=[]))["synchronous"].agents
    assert found["bus"].impact == 0
    assert sum(agent.share for agent in found.values()) == pytest.approx(1)
    gap = (2999 + 1.001) * 0.5 - 3000 * 0.5 / 1.001  # between their log-ratios, by eq. 11
    assert found["bus"].share / found["car-1"].share == pytest.approx(math.exp(gap))


def test_a_capped_model_is_less_informative_than_its_divergence():
    model = {"kind": "categorical", "probabilities": [[0.5, 0.5], [1, 0]], "cap": 3}
    table = paper_table(agents=[{"name": "a", "model": model}], interventions=[])
    growth = fleetfuse.theory(table)["synchronous"].growth["H1"]
    assert growth == pytest.approx(0.5 * math.log(0.5) + 0.5 * 3, abs=0.04)


def test_without_a_model_there_is_no_theory():
    with pytest.raises(InputError, match=r'the theory needs .* for "a"'):
        fleetfuse.theory(trio_table(agents=[{"name": "a", "model": {"kind": "scores"}}]))


@pytest.mark.parametrize("pins", [[], [{"agent": "b"}]])
def test_a_small_symmetric_fleet_settles_as_slowly_as_its_time_constant_says(pins):
    agents = [
        {"name": "a", "weight": 5, "participation": 0.1, "model": gaussian(0, 1)},
        {"name": "b", "model": gaussian(0, 1)},
    ]
    scenario = paper(agents=agents, interventions=pins, protocol="symmetric", rounds=100)
    path = mean_log_ratios(scenario)[:, 1]
    fading = np.diff(path, 2)
    mask = PinMask.of([each.pin for each in scenario.interventions], 2, 2)
    measured = 10 / np.log(fading[-11] / fading[-1])
    fleet = Fleet.of(scenario, "emulated")
    assert fleet.time_constant(mask) == pytest.approx(measured, rel=1e-3)
    if pins:
        assert fleet.time_constant_with_each_pinned()[1] == pytest.approx(measured, rel=1e-3)


def test_a_growing_mean_is_the_same_in_many_pieces_as_in_one():
    fleet = Fleet.of(paper(protocol="symmetric"), "emulated")
    step = MeanStep(fleet, PinMask.of((), 12, 2), np.outer(DIVERGENCE, [0, 1]))
    whole, pieces = (MeanPath(np.zeros(2), 12) for _ in range(2))
    joined = np.concatenate([pieces.advance(30, step, 0) for _ in range(100)])
    np.testing.assert_allclose(joined, whole.advance(3000, step, 0), rtol=1e-10)
