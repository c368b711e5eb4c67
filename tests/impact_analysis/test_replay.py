"""A counterfactual replay against a real run of the changed scenario, with the same seed."""

import numpy as np
import pytest

import fleetfuse
from fusion_core.errors import InputError
from tests.support import cli, memory, textbook
from tests.support.fleets import PROTOCOLS, gaussian, paper, trio, trio_table

LIE = [0.1, 0.6, 0.3]


def assert_same_beliefs(run, scenario, sources=None):
    expected = memory.fused(memory.drive(scenario, sources))
    np.testing.assert_allclose(fleetfuse.history(run).log_beliefs, expected, atol=1e-9, rtol=0)


@pytest.fixture(params=[(p, d) for p in PROTOCOLS for d in (0.0, 0.1)], ids=str)
def base(request):
    return {"protocol": request.param[0], "forgetting": request.param[1], "rounds": 300}


@pytest.mark.parametrize(
    ("changes", "pin"),
    [
        ({"pin": {"a": "uniform"}}, {"agent": "a"}),
        ({"pin": {"b": LIE}, "idle": "uniform"}, {"agent": "b", "belief": LIE, "idle": "uniform"}),
        (
            {"log_pin": {"[bc]": [-1000, 0, 0]}, "rounds": "50:120"},
            {
                "agent": ["b", "c"],
                "log_belief": [-1000, 0, 0],
                "first_round": 50,
                "last_round": 120,
            },
        ),
    ],
)
def test_a_pin_in_replay_equals_a_real_pin(tmp_path, base, changes, pin):
    run = memory.logged(tmp_path / "run", trio(**base)).folder
    analysis = fleetfuse.replay(run, tmp_path / "new", **changes)
    assert_same_beliefs(tmp_path / "new", trio(**base, interventions=[pin]))
    assert analysis.counterfactual
    assert analysis.replay_error < 1e-9


def test_a_release_gives_the_run_that_was_never_pinned(tmp_path, base):
    pinned = trio(**base, interventions=[{"agent": "b", "belief": LIE}])
    fleetfuse.replay(memory.logged(tmp_path / "run", pinned).folder, tmp_path / "new", release="b")
    assert_same_beliefs(tmp_path / "new", trio(**base))


def test_a_long_replay_whose_belief_keeps_growing_stays_true_and_reports_progress(tmp_path):
    keys, reports = {"protocol": "symmetric", "forgetting": 0, "rounds": 1500}, []
    run = memory.logged(tmp_path / "run", trio(**keys)).folder
    analysis = fleetfuse.replay(run, tmp_path / "new", on_progress=lambda *r: reports.append(r))
    before, after = fleetfuse.history(run), fleetfuse.history(tmp_path / "new")
    assert before.log_beliefs.min() < -200
    np.testing.assert_allclose(after.log_beliefs, before.log_beliefs, atol=1e-9, rtol=0)
    assert analysis.replay_error < 1e-11
    assert reports == [(512, 1500), (1024, 1500), (1500, 1500)]


def test_evidence_still_counts_beside_a_vast_pin(tmp_path):
    scenario = trio(
        agents=[{"name": name, "model": gaussian(0, 0.1, 0.2)} for name in "ab"],
        interventions=[{"agent": "a", "log_belief": [-1e12, -1e12, 0]}],
        forgetting=0.5,
        rounds=520,
    )
    run = memory.logged(tmp_path / "run", scenario).folder
    assert fleetfuse.replay(run, tmp_path / "new").replay_error < 1e-3
    before, after = fleetfuse.history(run), fleetfuse.history(tmp_path / "new")
    np.testing.assert_allclose(after.log_beliefs, before.log_beliefs, atol=1e-3, rtol=0)


def test_a_log_without_rounds_has_nothing_to_replay(tmp_path):
    run = memory.without_rounds(tmp_path / "run", trio())
    with pytest.raises(InputError, match="run: the log holds no round yet"):
        fleetfuse.replay(run, tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_a_vast_pin_leaves_no_rounding_in_the_rounds_that_have_forgotten_it(tmp_path):
    run = memory.logged(tmp_path / "run", trio(forgetting=1)).folder
    fleetfuse.replay(run, tmp_path / "new", log_pin={"c": [0, -1e11, 0]}, rounds=":20")
    before, after = (fleetfuse.history(each).log_beliefs for each in (run, tmp_path / "new"))
    assert after[19].min() < -1e10
    np.testing.assert_allclose(after[20:], before[20:], atol=1e-9, rtol=0)


def test_a_weight_means_what_it_would_in_the_scenario(tmp_path, base):
    run = memory.logged(tmp_path / "run", trio(**base)).folder
    fleetfuse.replay(run, tmp_path / "new", weight={"b": np.float64(5)})
    agents = trio_table()["agents"]
    agents[1]["weight"] = 5
    assert_same_beliefs(tmp_path / "new", trio(**base, agents=agents))


def test_a_muted_agent_is_absent_and_if_symmetric_keeps_its_evidence(tmp_path, base):
    scenario = trio(**base)
    run = memory.logged(tmp_path / "run", scenario).folder
    fleetfuse.replay(run, tmp_path / "new", mute="a", rounds="100:199")
    speaks = textbook.draws(scenario, memory.emulate(scenario))[1]
    speaks[99:199, 0] = False
    assert_same_beliefs(
        tmp_path / "new", scenario, memory.with_pattern(memory.emulate(scenario), speaks)
    )


@pytest.mark.parametrize(
    ("start", "changes", "participation"),
    [
        ("synchronous", {"protocol": "asymmetric"}, 0.7),
        ("synchronous", {"protocol": "symmetric", "forgetting": 0.3}, 0.7),
        ("synchronous", {"protocol": "symmetric", "participation": {"a": 0.95}}, 0.95),
        ("asymmetric", {"forgetting": 0.3, "participation": {"a": 0.2}}, 0.2),
        ("symmetric", {"participation": {"a": 0.2}}, 0.2),
    ],
)
def test_other_changes_that_the_log_can_answer(tmp_path, start, changes, participation):
    run = memory.logged(tmp_path / "run", trio(protocol=start, rounds=300)).folder
    fleetfuse.replay(run, tmp_path / "new", **changes)
    agents = trio_table()["agents"]
    agents[0]["participation"] = participation
    keys = {"protocol": start} | {k: v for k, v in changes.items() if k != "participation"}
    assert_same_beliefs(tmp_path / "new", trio(agents=agents, rounds=300, **keys))


@pytest.mark.parametrize(
    ("protocol", "changes", "message"),
    [
        (
            "asymmetric",
            {"protocol": "symmetric"},
            "what the agents observed while they were silent",
        ),
        ("symmetric", {"protocol": "synchronous"}, "only their sum since the agent last spoke"),
        ("symmetric", {"forgetting": 0.5}, "have already faded"),
        ("asymmetric", {"participation": {"b": 0.5}}, "above its 0.4"),
        ("asymmetric", {"forgetting": 0.5, "rounds": "5:"}, "only for a whole run"),
        ("asymmetric", {"release": "a"}, "nothing to release"),
        ("asymmetric", {"mute": "a", "rounds": "100:"}, "no round of the run lies in that range"),
        ("asymmetric", {"mute": "d"}, '"d" is not one of the agents'),
        ("asymmetric", {"pin": {"a": [0.5, 0.5]}}, "belief has 2 entries"),
        ("asymmetric", {"pin": {"a": "uniform"}, "mute": "a"}, "cannot be pinned and also"),
        ("asymmetric", {"weight": {"a": -1}}, "weight cannot be -1"),
        ("asymmetric", {"weight": {"*": 0}}, "every agent's weight would be 0"),
    ],
)
def test_what_the_log_cannot_answer_is_refused_and_leaves_nothing(
    tmp_path, protocol, changes, message
):
    run = memory.logged(tmp_path / "run", trio(protocol=protocol)).folder
    with pytest.raises(InputError, match=message):
        fleetfuse.replay(run, tmp_path / "new", **changes)
    assert list(tmp_path.iterdir()) == [run]


@pytest.mark.parametrize("protocol", ["asymmetric", "symmetric"])
def test_the_theory_follows_a_replays_mutes_and_weights(tmp_path, protocol):
    run = memory.logged(tmp_path / "run", paper(protocol=protocol, rounds=4000)).folder
    changes = {"mute": "agent-2", "weight": {"agent-4": 0.4}}
    whole = fleetfuse.replay(run, tmp_path / "whole", **changes)
    part = fleetfuse.replay(run, tmp_path / "part", **changes, rounds="2000:")
    assert (whole.verdict, part.verdict) == ("agrees", "agrees")
    assert whole.agents["agent-2"].impact == fleetfuse.Estimate(0, 0, 0, 0)
    assert whole.ranking[0] == "agent-4"


def test_a_replay_says_what_it_changed_and_cannot_bring_back_the_muted(tmp_path):
    run = memory.logged(tmp_path / "run", trio(forgetting=0.5)).folder
    analysis = fleetfuse.replay(run, tmp_path / "new", mute="a")
    before, after = fleetfuse.history(run), fleetfuse.history(tmp_path / "new")
    assert analysis.decisions_changed == (before.decisions != after.decisions).mean() > 0
    assert analysis.original_accuracy == (before.decisions == 0).mean()
    with pytest.raises(InputError, match='"a" is muted in this log'):
        fleetfuse.replay(tmp_path / "new", tmp_path / "again", pin="a")


def test_the_command_marks_its_run_for_every_reader(tmp_path):
    memory.logged(tmp_path / "run", trio())
    flags = ["--pin", "a", "--pin", "b=0.1,0.6,0.3", "--rounds", "10:", "--out", "new"]
    result = cli.as_json("replay", "run", *flags, cwd=tmp_path)
    assert (result["counterfactual"], result["pinned"]) == (True, ["a", "b"])
    note = "Counterfactual: a replay of run from round 10"
    assert note in cli.fleetfuse("analyze", "new", cwd=tmp_path).stdout
    assert note in cli.fleetfuse("export", "new", "--out", "new.csv", cwd=tmp_path).stderr
    assert cli.fleetfuse("replay", "run", *flags, cwd=tmp_path).returncode == 2
