import math

import numpy as np
import pytest
from hypothesis import given
from msgspec.structs import replace

import fleetfuse
from fusion_core.arrays import pack, unpack
from fusion_core.runlog import LogWriter, Provenance
from fusion_core.scenario.reader import resolve
from impact_analysis.theory.prediction import predict
from tests.support import memory, textbook
from tests.support.fleets import PROTOCOLS, gaussian, paper, paper_table, road, scenarios, trio


def with_a_hidden_difference(folder, protocol, position, **real):
    """The log says the paper's fleet, but one agent is really another."""
    table = paper_table(protocol=protocol)
    table["agents"][position] |= real
    return memory.analyzed(folder, paper(protocol=protocol), memory.emulate(resolve(table)))


@pytest.mark.parametrize("protocol", ["asymmetric", "symmetric"])
@pytest.mark.parametrize(("position", "real"), [(0, 0.4), (1, 0.0), (10, 0.6)])
def test_an_agent_off_its_stated_participation_is_named(tmp_path, protocol, position, real):
    analysis = with_a_hidden_difference(tmp_path, protocol, position, participation=real)
    assert analysis.verdict == "disagrees"
    blamed = {(f.about, f.agent) for f in analysis.findings if f.agent}
    assert blamed == {("participation", f"agent-{position + 1}")}


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(("position", "mean"), [(1, 2.0), (10, 1.5), (11, 0.0)])
def test_an_agent_off_its_stated_informativeness_is_named(tmp_path, protocol, position, mean):
    analysis = with_a_hidden_difference(tmp_path, protocol, position, model=gaussian(0, mean))
    assert analysis.verdict == "disagrees"
    blamed = {(f.about, f.agent) for f in analysis.findings if f.agent}
    assert blamed == {("informativeness", f"agent-{position + 1}")}


@pytest.mark.parametrize("rounds", [1, 30, 300])
def test_a_short_run_is_inconclusive(tmp_path, rounds):
    analysis = memory.analyzed(tmp_path, paper(rounds=rounds))
    assert analysis.verdict == "inconclusive"
    assert "too short to judge" in analysis.explanation
    assert math.isnan(analysis.log_ratio["H1"].low)
    assert analysis.log_ratio["H1"].theory == pytest.approx(1.60625)


def test_a_log_without_rounds_is_inconclusive(tmp_path):
    analysis = fleetfuse.analyze(memory.without_rounds(tmp_path, paper()))
    assert (analysis.rounds, analysis.verdict) == (0, "inconclusive")


def test_a_large_fleet_never_settles_but_its_impacts_are_measured(tmp_path):
    agents = [{"name": "car", "count": 60, "participation": 0.5, "model": gaussian(0, 0.5)}]
    scenario = paper(agents=agents, interventions=[{"agent": "car-1"}], rounds=500)
    analysis = memory.analyzed(tmp_path, scenario)
    assert analysis.verdict == "inconclusive"
    log_ratios = [-math.log(agent.impact.measured) for agent in analysis.agents.values()]
    assert np.mean(log_ratios) == pytest.approx(59 * 0.125, rel=0.1)
    assert sum(agent.share for agent in analysis.agents.values()) == pytest.approx(1)


def test_the_measured_log_ratio_is_the_mean_after_the_transient(tmp_path):
    scenario = paper(rounds=600)
    fused = memory.fused(memory.drive(scenario))
    settling = int(10 / -math.log(1 - 0.125 * 0.8))
    measured = memory.analyzed(tmp_path, scenario).log_ratio["H1"].measured
    assert measured == pytest.approx((fused[settling:, 0] - fused[settling:, 1]).mean())


def test_a_window_is_judged_inside_and_outside_even_after_an_extreme_lie(tmp_path):
    pin = {"agent": "agent-1", "log_belief": [-1e6, 0], "first_round": 500, "last_round": 1500}
    analysis = memory.analyzed(tmp_path, paper(protocol="symmetric", interventions=[pin]))
    assert analysis.verdict == "agrees"
    assert analysis.log_ratio["H1"].measured == pytest.approx(3.0836 - 1e6, abs=0.5)
    assert analysis.growth["H1"].measured == pytest.approx(analysis.growth["H1"].theory, abs=0.05)


def test_a_rare_event_that_the_run_missed_is_no_disagreement(tmp_path):
    model = {"kind": "categorical", "probabilities": [[1 - 1e-5, 1e-5], [0.99, 0.01]]}
    scenario = paper(agents=[{"name": "a", "model": model}], interventions=[], rounds=300)
    analysis = memory.analyzed(tmp_path, scenario)
    assert analysis.growth["H1"].high < analysis.growth["H1"].measured + 1e-12
    assert analysis.verdict == "agrees"


def test_accuracies_and_flips_match_separate_runs(tmp_path):
    scenario = road(rounds=1300, protocol="synchronous")
    likelihoods, speaks = textbook.draws(scenario, memory.emulate(scenario))
    truth = np.repeat([0, 1, 2], [600, 500, 200])
    decisions = textbook.beliefs(scenario, likelihoods, speaks).argmax(axis=1)
    analysis = memory.analyzed(tmp_path, scenario)
    assert analysis.accuracy == pytest.approx((decisions == truth).mean())
    recalls = [(decisions[truth == state] == state).mean() for state in range(3)]
    assert analysis.balanced_accuracy == pytest.approx(np.mean(recalls))

    pinned = road(rounds=1300, protocol="synchronous", interventions=[{"agent": "bus"}])
    without = textbook.beliefs(pinned, likelihoods, speaks).argmax(axis=1)
    bus = analysis.agents["bus"]
    assert bus.flipped == pytest.approx((without != decisions).mean())
    assert bus.accuracy_change == pytest.approx((without == truth).mean() - analysis.accuracy)

    solo = replace(scenario, agents=(replace(scenario.agents[3], weight=1.0),))
    alone = textbook.beliefs(solo, likelihoods[:, 3:4], speaks[:, 3:4]).argmax(axis=1)
    # The bus cannot tell normal from accident, and a tie is never right.
    assert bus.accuracy_alone == pytest.approx(((alone == truth) & (truth == 1)).mean())


def test_no_vehicle_on_the_road_can_decide_alone_and_together_they_can(tmp_path):
    analysis = memory.analyzed(tmp_path, road())
    assert analysis.balanced_accuracy > 0.95
    assert max(agent.balanced_accuracy_alone for agent in analysis.agents.values()) < 0.34


def test_the_replay_error_sees_a_fused_belief_that_its_uplinks_do_not_give(tmp_path):
    scenario = trio()
    records = memory.drive(scenario)
    records[-1] = replace(records[-1], fused=pack(unpack(records[-1].fused) - [0, 0.25, 0]))
    with LogWriter(tmp_path, scenario, Provenance("emulated")) as log:
        for record in records:
            log.append(record)
    assert fleetfuse.analyze(tmp_path).replay_error == pytest.approx(0.25)


@pytest.mark.parametrize("protocol", ["asymmetric", "symmetric"])
def test_gaps_in_a_recording_are_part_of_the_theory(tmp_path, protocol):
    agent = {"name": "a", "count": 2, "participation": 0.6, "availability": 0.5}
    scenario = paper(
        agents=[agent | {"model": gaussian(0, 2)}],
        interventions=[],
        forgetting=0.2,
        protocol=protocol,
        rounds=6000,
    )
    random = np.random.default_rng(0)
    rows = np.where(random.random((2, 6000, 1)) < 0.5, random.normal(size=(2, 6000, 1)), np.nan)
    log = memory.logged(tmp_path, scenario, memory.from_arrays(scenario, rows), origin="recorded")
    analysis = fleetfuse.analyze(log.folder)
    assert analysis.verdict == "agrees"
    estimate = analysis.log_ratio["H1"]
    assert estimate.measured == pytest.approx(estimate.theory, rel=0.08)


@pytest.mark.parametrize("lacking", ["truth", "models"])
def test_without_a_truth_or_models_there_is_no_theory_but_impacts_are_measured(tmp_path, lacking):
    full = paper(interventions=[])
    bare = replace(full, truth=())
    if lacking == "models":
        bare = replace(full, agents=tuple(replace(agent, model=None) for agent in full.agents))
    analysis = memory.analyzed(tmp_path, bare, memory.emulate(full), origin="recorded")
    assert analysis.verdict == "no-theory"
    assert math.isnan(analysis.accuracy) == (lacking == "truth")
    assert analysis.agents["agent-2"].impact.measured == pytest.approx(0.226, abs=0.03)


@given(scenarios(rounds=400))
def test_any_run_gives_a_coherent_analysis_and_prediction(tmp_path_factory, scenario):
    analysis = memory.analyzed(tmp_path_factory.mktemp("run"), scenario)
    assert analysis.replay_error < 1e-9
    impacts = [analysis.impact, *(agent.impact for agent in analysis.agents.values())]
    for estimate in [*analysis.log_ratio.values(), *analysis.growth.values(), *impacts]:
        assert not estimate.low > estimate.measured + 1e-12
        assert not estimate.high < estimate.measured - 1e-12
    assert not any(abs(impact.measured) > 1 + 1e-12 for impact in impacts)
    prediction = predict(scenario, "silent")
    assert all(abs(agent.impact) <= 1 + 1e-12 for agent in prediction.agents.values())
