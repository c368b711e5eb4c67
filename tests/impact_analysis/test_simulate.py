import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from scipy.stats import binomtest

import fleetfuse
from fusion_core.errors import InputError
from fusion_core.rules import normalise
from fusion_core.scenario.reader import resolve
from impact_analysis.simulation.abreast import Abreast
from impact_analysis.simulation.draws import Draws
from impact_analysis.simulation.sensors import Sensors
from impact_analysis.simulation.trials import Trials, as_ratios
from tests.support import cli, memory, textbook
from tests.support.fleets import (
    PROTOCOLS,
    gaussian,
    paper_table,
    scenarios,
    trio,
    trio_table,
)

PIN = [{"agent": "b", "belief": [0.2, 0.3, 0.5]}]


def simulated_on_the_agents_draws(scenario):
    likelihoods, speaks = textbook.draws(scenario, memory.emulate(scenario))
    evidence, trials, beliefs = as_ratios(np.log(likelihoods)), Trials(scenario, 1), []
    for phase in scenario.phases():
        rows = slice(phase.rounds.start - 1, phase.rounds.stop - 1)
        trials.pin(phase.pins)
        history, _ = trials.advance(evidence[rows, None], speaks[rows, None], np.empty(0))
        beliefs.append(history[1:, 0])
    return normalise(np.concatenate(beliefs))


@given(scenarios())
def test_on_the_same_draws_the_simulator_gives_the_fleets_beliefs(scenario):
    expected = memory.fused(memory.drive(scenario))
    np.testing.assert_allclose(simulated_on_the_agents_draws(scenario), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("protocol", "pooling"),
    [("synchronous", "median"), ("asymmetric", "arithmetic"), ("symmetric", "geometric")],
)
def test_and_with_the_guard_under_any_rule(protocol, pooling):
    pin = {"agent": "b", "log_belief": [-100, 0, 0], "first_round": 10}
    scenario = trio(protocol=protocol, pooling=pooling, guard=True, interventions=[pin], rounds=120)
    records = memory.drive(scenario)
    assert any(record.rebuilt for record in records)
    simulated = simulated_on_the_agents_draws(scenario)
    np.testing.assert_allclose(simulated, memory.fused(records), atol=1e-9)


@pytest.mark.parametrize("state", range(3))
@pytest.mark.parametrize(
    "model", [gaussian(0, 0.6, -2, std=0.7), gaussian(0, 1, 2, std=[1, 3, 0.5])]
)
def test_gaussian_evidence_is_that_of_the_observation_behind_it(model, state):
    scenario = trio(agents=[{"name": "a", "model": model}])
    [agent] = scenario.agents
    drawn = Sensors(scenario).evidence(np.random.default_rng(0), state, range(1, 6), 4)
    observations = agent.model.sample(np.random.default_rng(0), state, 20)
    expected = as_ratios(agent.model.evidence(observations))
    np.testing.assert_allclose(drawn.reshape(20, 2), expected, atol=1e-12)


def test_each_agent_of_a_mixed_fleet_gets_its_own_evidence_and_participation():
    agents = [
        {"name": "v", "participation": 0, "model": gaussian([0, 0], [1, 0], [0, 2], std=[1, 2, 1])},
        *trio_table()["agents"],
        {"name": "w", "model": gaussian([1, 0], [0, 0], [0, 1])},
        {"name": "u", "participation": 0.01, "model": gaussian(1, 0, 3)},
    ]
    scenario = trio(agents=agents)
    draws = Draws(scenario, Sensors(scenario), 0, 333, None)
    evidence, spoke = draws.evidence(range(1, 302), 0), draws.speaking(range(1, 302))
    for k, agent in enumerate(scenario.agents):
        own, p = evidence[:, :, k].reshape(-1, 2), agent.participation
        np.testing.assert_allclose(-own.mean(axis=0), agent.model.divergence(0)[1:], atol=0.03)
        np.testing.assert_allclose(own.var(axis=0), agent.model.variance(0)[1:], rtol=0.05)
        assert abs(spoke[..., k].mean() - p) <= 4 * math.sqrt(p * (1 - p) / len(own))


@pytest.mark.parametrize(
    ("changes", "joins"),
    [
        ({"protocol": "symmetric", "forgetting": 0.08}, True),  # at the second attempt
        ({"interventions": [PIN[0] | {"noise": 1, "idle": "uniform"}]}, True),
        ({"protocol": "synchronous", "pooling": "median", "forgetting": 0.5}, True),
        ({"protocol": "symmetric"}, True),
        ({"protocol": "asymmetric", "forgetting": 0.001}, False),
    ],
)
def test_stretches_stepped_abreast_give_the_beliefs_of_one_round_after_another(
    changes, joins, monkeypatch
):
    scenario, rounds = trio(**changes), range(1, 3700)
    [phase] = scenario.phases()
    draws = Draws(scenario, Sensors(scenario), 0, 2, None)
    drawn = draws.evidence(rounds, 0), draws.speaking(rounds), draws.noise(rounds, phase.pins)

    def beliefs(trials):
        trials.pin(phase.pins)
        parts = slice(9), slice(9, -9), slice(-9, None)
        return np.concatenate([trials.advance(*(d[part] for d in drawn))[0] for part in parts])

    expected, steps, pool = beliefs(Trials(scenario, 2)), [], Trials._pool
    monkeypatch.setattr(Trials, "_pool", lambda *given: steps.append(1) or pool(*given))
    np.testing.assert_allclose(beliefs(Abreast(scenario, 2)), expected, 1e-11, 1e-10)
    assert (len(steps) < len(rounds) / 2) == joins


def test_faults_and_noise_have_the_mean_and_spread_that_they_should():
    agent = {"name": "a", "model": gaussian(0, 1)}
    table = {
        "hypotheses": ["x", "y"],
        "truth": "x",
        "agents": [agent],
        "forgetting": 1,
        "rounds": 4,
    }

    def simulate(**keys):
        return fleetfuse.simulate(table | keys, protocols="asymmetric", trials=20_000)["asymmetric"]

    inverted = {"agent": "a", "kind": "inverted", "gain": 3, "on": 1, "off": 2}
    stuck = {"agent": "a", "kind": "stuck", "reading": 2, "first_round": 3, "last_round": 3}
    faulty = simulate(faults=[inverted, stuck])
    np.testing.assert_allclose(faulty.mean[:, 1], [-1.5, 0.5, -1.5, -1.5], atol=0.1)
    assert math.isnan(faulty.log_ratio["y"].theory)
    pin = {"agent": "a", "log_belief": [0, -2], "noise": 2}
    assert simulate(interventions=[pin]).accuracy == pytest.approx(0.8413, abs=0.01)  # Φ(1)
    run = memory.fused(memory.drive(resolve(table | {"interventions": [pin], "rounds": 500})))
    assert np.diff(run).std() == pytest.approx(2, rel=0.1)


def test_and_those_of_a_run_over_mqtt(tmp_path):
    table = trio_table(protocol="symmetric", forgetting=0.05, interventions=PIN, rounds=200)
    fleetfuse.run(table, out=tmp_path, report=False)
    simulated = simulated_on_the_agents_draws(trio(**table))
    np.testing.assert_allclose(simulated, fleetfuse.history(tmp_path).log_beliefs, atol=1e-9)


@pytest.mark.parametrize(
    "table",
    [
        paper_table(rounds=300),
        trio_table(rounds=200),
        trio_table(rounds=200, forgetting=0.1, interventions=PIN),
        trio_table(
            rounds=400,
            truth=[{"round": 1, "state": "x"}, {"round": 150, "state": "z"}],
            interventions=[PIN[0] | {"first_round": 80, "idle": "uniform"}],
            agents=[
                *trio_table()["agents"],
                {"name": "v", "model": gaussian([0, 0], [1, 0], [0, 1])},
            ],
        ),
    ],
)
def test_intervals_cover_the_theory_over_many_seeds(table):
    hits = [
        [e.low <= e.theory <= e.high for e in [*(s.growth or s.log_ratio).values(), s.impact]]
        for seed in range(40)
        for s in fleetfuse.simulate(
            table, trials=50, seed=seed, protocols=[PROTOCOLS[seed % 3]]
        ).values()
    ]
    for column in np.transpose(hits):
        assert binomtest(int(column.sum()), 40, 0.95, alternative="less").pvalue > 0.001


def test_the_mean_at_every_round_follows_the_theory():
    for result in fleetfuse.simulate("road", trials=1500).values():
        assert np.abs(result.mean - result.theory_mean).max() < 0.25


def test_accuracy_is_that_of_the_second_half():
    table = paper_table(agents=[{"name": "a", "model": gaussian(0, 1)}], interventions=[], rounds=2)
    result = fleetfuse.simulate(table, trials=100_000)["synchronous"]
    assert result.accuracy == pytest.approx(0.5 * (1 + math.erf(0.5)), abs=0.005)  # Φ(1/√2)


def test_results_depend_neither_on_the_workers_nor_on_the_other_protocols():
    options = {"trials": 12_000, "rounds": 20}
    all_three = fleetfuse.simulate("paper", workers=1, **options)["symmetric"]
    alone = fleetfuse.simulate("paper", workers=3, protocols=["symmetric"], **options)["symmetric"]
    assert repr(alone.summary()) == repr(all_three.summary())
    np.testing.assert_array_equal(alone.mean, all_three.mean)
    assert not alone.settled


def test_protocols_share_their_draws():
    always = [agent | {"participation": 1} for agent in trio_table()["agents"]]
    means = [s.mean for s in fleetfuse.simulate(trio_table(agents=always), trials=5).values()]
    np.testing.assert_allclose(means[1:], [means[0]] * 2, atol=1e-12)


def test_memory_does_not_grow_with_the_trials():
    peaks = []
    for trials in (50_000, 1_000_000):
        tracemalloc.start()
        fleetfuse.simulate("paper", trials=trials, rounds=2, workers=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_a_pooling_function_of_ones_own():
    def geometric(beliefs, weights, heard):
        np.testing.assert_allclose(np.exp(beliefs).sum(axis=-1), 1)
        return weights @ beliefs

    table = trio_table(forgetting=0.1, interventions=PIN)
    for own, usual in zip(
        fleetfuse.simulate(table, trials=20, pooling=geometric).values(),
        fleetfuse.simulate(table, trials=20).values(),
        strict=True,
    ):
        np.testing.assert_allclose(own.mean, usual.mean, atol=1e-9)
        assert math.isnan(own.log_ratio["y"].theory)
    with pytest.raises(InputError, match="the pooling function must give"):
        fleetfuse.simulate(table, pooling=lambda beliefs, weights, heard: beliefs)


def test_a_participation_pattern_of_ones_own():
    def alternating(random, number, before):
        return ~before

    result = fleetfuse.simulate(trio_table(), trials=10, participation=alternating)["asymmetric"]
    steps = np.diff(result.mean[:, 1], prepend=0)
    assert (steps[1::2] == 0).all()
    assert (steps[0::2] != 0).all()
    with pytest.raises(InputError, match="not booleans of shape"):
        fleetfuse.simulate(trio_table(), participation=lambda random, number, before: 0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials": 2.5}, "trials cannot be 2.5; expected a whole number"),
        ({"workers": 0}, "workers cannot be 0"),
        ({"participation": 0.5}, "must be a function"),
    ],
)
def test_a_wrong_argument_is_named(options, message):
    with pytest.raises(InputError, match=message):
        fleetfuse.simulate("paper", **options)


def test_the_command_gives_the_fixed_keys():
    flags = ["--protocol", "asymmetric", "--idle", "uniform", "--trials", 200, "--rounds", 300]
    [(protocol, result)] = cli.as_json("simulate", "paper", *flags).items()
    assert (protocol, result["accuracy"] > 0.99) == ("asymmetric", True)
    assert result["log_ratio"]["H1"] == pytest.approx(
        dict.fromkeys(["measured", "low", "high", "theory"], 1.285), abs=0.04
    )
