"""Naming the assumption that fails, and analysing part of a run or with later labels."""

from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.signal import lfilter

import fleetfuse
from fusion_core.errors import InputError
from tests.support import memory, textbook
from tests.support.fleets import gaussian, paper, paper_table, road

ROUNDS = 3000


def blamed(analysis):
    return {(finding.about, finding.agent) for finding in analysis.findings if finding.agent}


def speaking(scenario):
    return textbook.draws(scenario, memory.emulate(scenario))[1]


def test_a_bursty_agent_is_named_though_its_rate_is_right(tmp_path):
    scenario = paper(rounds=ROUNDS)
    speaks = speaking(scenario)
    speaks[:, 0] = np.arange(ROUNDS) % 150 < 120
    analysis = memory.analyzed(
        tmp_path, scenario, memory.with_pattern(memory.emulate(scenario), speaks)
    )
    assert analysis.verdict == "disagrees"
    assert blamed(analysis) == {("bursty participation", "agent-1")}


def test_agents_that_speak_together_are_named(tmp_path):
    scenario = paper(rounds=ROUNDS)
    speaks = speaking(scenario)
    speaks[:, 4] = speaks[:, 3]
    analysis = memory.analyzed(
        tmp_path, scenario, memory.with_pattern(memory.emulate(scenario), speaks)
    )
    assert blamed(analysis) == {
        ("tied participation", "agent-4"),
        ("tied participation", "agent-5"),
    }


@pytest.mark.parametrize("protocol", ["asymmetric", "symmetric"])
def test_observations_that_are_correlated_in_time_are_named(tmp_path, protocol):
    scenario = paper(rounds=ROUNDS, protocol=protocol)
    rows = np.random.default_rng(0).normal(size=(12, ROUNDS, 1))
    rows[2] = lfilter([0.6], [1, -0.8], rows[2], axis=0)
    analysis = memory.analyzed(
        tmp_path, scenario, memory.from_arrays(scenario, rows), origin="recorded"
    )
    assert blamed(analysis) == {("correlated observations", "agent-3")}
    assert "by 0.8" in analysis.findings[-1].message or "by 0.7" in analysis.findings[-1].message


def test_a_changing_state_is_not_taken_for_correlation(tmp_path):
    assert memory.analyzed(tmp_path, road()).findings == []


@pytest.mark.parametrize("protocol", ["asymmetric", "symmetric"])
def test_without_models_the_closed_form_takes_what_was_measured(tmp_path, protocol):
    full = paper(rounds=ROUNDS, protocol=protocol, interventions=[])
    bare = tuple(replace(agent, model=None, participation=1.0) for agent in full.agents)
    analysis = memory.analyzed(
        tmp_path, replace(full, agents=bare), memory.emulate(full), origin="recorded"
    )
    assert (analysis.verdict, analysis.theory_basis) == ("no-theory", "measured")
    agents = analysis.agents.values()
    p, d = np.array([(a.participation, a.informativeness["H1"].measured) for a in agents]).T
    np.testing.assert_allclose(d, np.tile([0.125, 0.5], 6), atol=0.12)
    w = full.weights
    pushes = w * p * d if protocol == "asymmetric" else w * d / (1 - w * (1 - p))
    expected = 1 / (1 + np.exp((pushes.sum() - pushes) / (w * p)))
    np.testing.assert_allclose([agent.impact.theory for agent in agents], expected, rtol=1e-9)


def test_an_agent_whose_evidence_misleads_has_negative_informativeness_and_impact(tmp_path):
    agents = [
        {"name": "good", "count": 2, "model": gaussian(0, 1)},
        {"name": "bad", "model": gaussian(1.5, 0)},
    ]
    scenario = paper(agents=agents, interventions=[], forgetting=0.5, rounds=ROUNDS)
    rows = np.random.default_rng(0).normal(size=(3, ROUNDS, 1))
    bad = memory.analyzed(
        tmp_path, scenario, memory.from_arrays(scenario, rows), origin="recorded"
    ).agents["bad"]
    assert bad.informativeness_by_state["H0"]["H1"] == pytest.approx(-1.125, abs=0.1)
    assert bad.impact.high < 0
    assert bad.accuracy_change > 0.2


@pytest.fixture(scope="module")
def unlabelled(tmp_path_factory):
    """The road scenario logged without its truth, the same with it, and the history of that."""
    folder, scenario = tmp_path_factory.mktemp("road"), road()
    memory.logged(folder / "bare", replace(scenario, truth=()), memory.emulate(scenario))
    memory.logged(folder / "full", scenario)
    return folder / "bare", folder / "full", fleetfuse.history(folder / "full")


def test_a_range_of_rounds_or_of_times_measures_only_those(unlabelled):
    _, run, history = unlabelled
    part = fleetfuse.analyze(run, rounds="601:1100")
    assert (part.first_round, part.rounds) == (601, 500)
    assert part.accuracy == (history.decisions == history.truth)[600:1100].mean()
    assert part.messages["fused"] == history.spoke[600:1100].sum()
    assert set(part.log_ratio) == {"normal", "accident"}
    since = datetime.fromtimestamp(history.times[600], UTC).isoformat()
    assert repr(fleetfuse.analyze(run, since=since, until=history.times[1099])) == repr(part)
    with pytest.raises(InputError, match="no round of the run lies in that range"):
        fleetfuse.analyze(run, rounds="5000:")


@pytest.mark.parametrize(
    "form",
    ["every round", "stretches", "newest first", "rows", "changes by round", "changes by time"],
)
def test_labels_that_arrive_later_give_the_analysis_of_a_labelled_run(unlabelled, tmp_path, form):
    bare, full, history = unlabelled
    names, changes = np.array(history.hypotheses)[history.truth], [0, 600, 1100, 1600]
    lines = {
        "every round": ["round,truth", *(f"{n + 1},{name}" for n, name in enumerate(names))],
        "stretches": [
            "round,end,truth",
            *(f"{a + 1},{b},{names[a]}" for a, b in pairwise([*changes, 2000])),
        ],
        "newest first": [
            "timestamp,label",
            *(f"{t:.6f},{n}" for t, n in zip(history.times[::-1], names[::-1], strict=True)),
        ],
        "rows": ["Label", *names],
        "changes by round": [
            "state;round",
            *(f"{names[n].upper()};{n + 1}" for n in changes[::-1]),
        ],
        "changes by time": ["time,state", *(f"{history.times[n]:.6f},{names[n]}" for n in changes)],
    }[form]
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    late = fleetfuse.analyze(bare, labels=tmp_path / "labels.csv")
    assert repr(replace(late, run=str(full))) == repr(fleetfuse.analyze(full))


def test_an_empty_label_leaves_the_logs_own_truth(unlabelled, tmp_path):
    (tmp_path / "labels.csv").write_text("round,truth\n1,\n2,normal\n3,\n")
    assert fleetfuse.analyze(unlabelled[1], labels=tmp_path / "labels.csv").labelled_rounds == 2000


def test_a_lie_does_not_become_the_truth_of_an_unlabelled_run(unlabelled, tmp_path):
    lied_to = fleetfuse.replay(unlabelled[0], tmp_path / "lie", log_pin={"bus": [0, 0, 50]})
    honest = fleetfuse.analyze(unlabelled[0])
    assert lied_to.agents["lorry"].impact.measured == pytest.approx(
        honest.agents["lorry"].impact.measured
    )
    assert lied_to.decisions_changed == pytest.approx(
        (unlabelled[2].decisions != 2).mean(), abs=0.002
    )


def test_participation_is_checked_even_without_a_truth(tmp_path):
    scenario = replace(paper(rounds=300), truth=())
    sources = memory.emulate(paper(rounds=300, protocol="synchronous"))
    analysis = memory.analyzed(tmp_path, scenario, sources, origin="recorded")
    assert analysis.verdict == "no-theory"
    assert ("participation", "agent-12") in blamed(analysis)


@pytest.mark.parametrize("change", [151, 1901])
def test_a_brief_state_keeps_its_share_in_every_agents_impact(tmp_path, change):
    agents = [
        {"name": "a", "model": gaussian(0, 0, std=[1, 3])},
        {"name": "b", "model": gaussian(0, 0, std=[3, 1])},
    ]
    truth = [{"round": 1, "state": "H0"}, {"round": change, "state": "H1"}]
    changes = {
        "agents": agents,
        "truth": truth,
        "forgetting": 0.2,
        "rounds": change + 149,
        "interventions": [],
    }
    expected = fleetfuse.theory(paper_table(**changes))["asymmetric"].agents
    for name, agent in memory.analyzed(tmp_path, paper(**changes)).agents.items():
        assert agent.impact.theory == pytest.approx(expected[name].impact)
        assert agent.impact.measured == pytest.approx(expected[name].impact, abs=0.04)


def test_spot_labels_are_not_stretched_over_the_rounds_between(unlabelled, tmp_path):
    bare, _, history = unlabelled
    (tmp_path / "labels.csv").write_text("round,truth\n300,normal\n400,normal\n900,accident\n")
    assert history.decisions[[299, 399, 899]].tolist() == [0, 0, 1]
    assert fleetfuse.analyze(bare, labels=tmp_path / "labels.csv").accuracy == 2 / 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("truth\nnormal\ncrowded\n", "2 labels for 2,000 rounds"),
        ("round,truth\n1,jam\n", 'line 2, column "truth": "jam" is not one of the hypotheses'),
        ("round,truth\n5,normal\n5,crowded\n", "another row gives this round a different label"),
        ("round,truth\n0,normal\n1,normal\n", "rounds count from 1"),
        ("time,truth\n01/02/2027,normal\n", "not a time that can be read one way only"),
        ("time,truth\n2100-01-01,normal\n", "no label falls within the run"),
        ("round,what\n1,normal\n", "name one with --label"),
    ],
)
def test_labels_in_doubt_are_refused(unlabelled, tmp_path, content, message):
    (tmp_path / "labels.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        fleetfuse.analyze(unlabelled[0], labels=tmp_path / "labels.csv")


@pytest.mark.parametrize(("stated", "named"), [(29.8, set()), (25, {("informativeness", "a")})])
def test_evidence_at_its_cap_may_be_a_little_off_its_training(tmp_path, stated, named):
    agent = {
        "name": "a",
        "model": gaussian(0, 100) | {"cap": 30},
        "informativeness": [[0, stated], [stated, 0]],
    }
    scenario = paper(agents=[agent], interventions=[], training_rows=[500, 500], rounds=300)
    assert blamed(memory.analyzed(tmp_path, scenario, origin="recorded")) == named
