import csv

import numpy as np
import pytest
from scipy import stats

import fleetfuse
from fleetfuse import scenarios
from fusion_core.errors import InputError
from fusion_core.scenario.reader import resolve

ROWS = 3000


def write(path, **columns):
    with path.open("w", newline="") as file:
        rows = zip(*columns.values(), strict=True)
        csv.writer(file).writerows([columns, *([c if c == c else "" for c in row] for row in rows)])
    return path


def states_lasting(rounds, random):
    return np.repeat(random.integers(0, 3, ROWS), rounds)[:ROWS]


def fit(path, **options):
    return fleetfuse.fit(path, label="state", **options).scenario


def test_each_kind_of_model_is_recovered_and_the_file_says_the_same(tmp_path):
    random = np.random.default_rng(0)
    states = states_lasting(20, random)
    speed = random.normal(10 + states, 1 + states)
    speed[::10] = np.nan
    scores = random.dirichlet([1, 1, 1], ROWS)
    path = write(
        tmp_path / "train.csv",
        state=np.array(["free", "slow", "stuck"])[states],
        speed=speed,
        cars=random.poisson(2 + 3 * states),
        sky=np.where(random.random(ROWS) < 0.2 + 0.3 * states, "wet", "dry"),
        a_stuck=scores[:, 2],
        b_free=scores[:, 0],
        c_slow=scores[:, 1],
    )
    agents = {"g": "speed", "p": "cars", "c": "sky", "s": "?_*"}
    models = {"p": "poisson", "c": "categorical", "s": "scores"}
    fitted = resolve(fit(path, agents=agents, models=models, out=tmp_path / "fitted.toml"))
    assert scenarios.load(tmp_path / "fitted.toml") == fitted
    g, p, c, s = fitted.agents
    assert g.model.mean == pytest.approx([10, 11, 12], abs=0.4)
    assert g.model.std == pytest.approx([1, 2, 3], rel=0.1)
    assert g.availability == 0.9
    assert p.model.rate == pytest.approx([2, 5, 8], rel=0.1)
    assert c.model.categories == ("dry", "wet")
    assert [row[1] for row in c.model.probabilities] == pytest.approx([0.2, 0.5, 0.8], abs=0.06)
    assert s.columns == ("b_free", "c_slow", "a_stuck")
    assert s.model.prior == pytest.approx(np.bincount(states) / ROWS, abs=1e-3)
    assert {agent.model.cap for agent in fitted.agents} == {30}

    seen = speed[(states == 2) & ~np.isnan(speed)]
    density = stats.norm.logpdf(seen[:, None], g.model.mean, g.model.std)
    capped = np.maximum(density, density.max(axis=1, keepdims=True) - 30)
    assert g.informativeness[2] == pytest.approx((capped[:, [2]] - capped).mean(axis=0), rel=1e-3)


@pytest.mark.parametrize(("lasting", "gap", "least", "most"), [(1, 1, 0.75, 1), (150, 0.3, 0, 0.1)])
def test_forgetting_follows_how_fast_the_state_changes(tmp_path, lasting, gap, least, most):
    random = np.random.default_rng(0)
    states = states_lasting(lasting, random)
    path = write(tmp_path / "t.csv", state=states, a=random.normal(gap * states))
    assert least <= fit(path, agents={"a": "a"})["forgetting"] <= most


def test_an_overconfident_agent_gets_less_weight(tmp_path):
    random = np.random.default_rng(0)
    states = states_lasting(1, random)
    copies = dict.fromkeys([f"echo{n}" for n in range(20)], random.normal(0.3 * states))
    path = write(tmp_path / "t.csv", state=states, good=random.normal(states), **copies)
    good, echo = fit(path, agents={"good": "good", "echo": "echo*"})["agents"]
    assert echo["weight"] / good["weight"] == pytest.approx(1 / 20, rel=0.6)


def test_rows_outside_the_range_have_no_influence(tmp_path):
    random = np.random.default_rng(0)
    states = states_lasting(10, random)
    values = random.normal(states)
    head = write(tmp_path / "head.csv", state=states[:500], a=values[:500])
    values[500:] *= -100
    whole = write(tmp_path / "whole.csv", state=states, a=values)
    assert fit(whole, agents={"a": "a"}, rows="1:500") == fit(head, agents={"a": "a"})


def test_constant_columns_and_tiny_differences_in_large_numbers_both_work(tmp_path):
    states = np.repeat([0, 1], 20)
    path = write(tmp_path / "t.csv", state=states, flat=[0.1] * 40, fine=48.1 + 1e-7 * states)
    flat, fine = fit(path, agents={"flat": "flat", "fine": "fine"})["agents"]
    assert flat["informativeness"] == [(0, 0), (0, 0)]
    assert fine["informativeness"] == [(0, 30), (30, 0)]


def test_labels_are_merged_across_spellings_and_sorted_naturally(tmp_path):
    path = write(
        tmp_path / "t.csv", state=["10", "2.0", "Busy", "busy ", "Busy", "2", "10"], a=range(7)
    )
    assert fit(path, agents={"a": "*"})["hypotheses"] == ["2", "10", "Busy"]


@pytest.mark.parametrize("marker", [-999, 1.7976931348623157e308])
def test_a_marker_for_no_reading_is_not_learnt_from_but_a_rare_loud_state_is(
    tmp_path, caplog, marker
):
    states = np.repeat([0, 1, 2], [200, 200, 5])
    values = np.random.default_rng(0).normal(np.array([20, 24, 900])[states])
    values[7] = marker
    [agent] = fit(write(tmp_path / "t.csv", state=states, a=values), agents={"a": "a"})["agents"]
    assert agent["model"]["mean"] == pytest.approx([20, 24, 900], abs=1)
    assert 'line 9, column "a"' in caplog.text


def test_always_naming_the_usual_state_does_not_win(tmp_path):
    random = np.random.default_rng(0)
    states = (random.random(ROWS) < 0.05).astype(int)
    path = write(tmp_path / "t.csv", state=states, a=random.normal(1.5 * states))
    assert fit(path, agents={"a": "a"})["forgetting"] >= 0.2
    assert (
        fleetfuse.fit(path, label="state", agents={"a": "a"}, forgetting=1).balanced_accuracy > 0.7
    )


def test_the_recording_itself_is_never_replaced(tmp_path):
    path = write(tmp_path / "t.csv", state="ppqq", x=range(4))
    with pytest.raises(InputError, match="the recording itself"):
        fit(path, agents={"a": "x"}, out=path, force=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agents": {"a": "z*"}}, 'agent "a": there is no column "z\\*"'),
        ({"agents": {"a": "state"}}, "is the label"),
        ({"agents": {"a": "x"}, "rows": "1:2"}, "must hold 2 to 1,000 different values"),
        ({"agents": {"a": "x"}, "rows": "1:3"}, 'line 4, column "state": this is the only row'),
        ({"agents": {"a": "x"}, "models": {"a": "poisson"}}, "line 3.*0.5 is not a count"),
        ({"agents": {"a": "x"}, "models": {"a": "scores"}}, "scores need one column for each"),
        ({"agents": {"a": "x"}, "models": {"b": "poisson"}}, '"b" is not one of the agents'),
        ({"agents": {"a": "none"}}, "has no value in any labelled training row"),
        ({"agents": {"a": "x", "A": "x"}}, "duplicate name"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, options, message):
    path = write(tmp_path / "t.csv", state="ppqq", x=[1, 0.5, 2, 3], none=[""] * 4)
    with pytest.raises(InputError, match=message):
        fit(path, out=tmp_path / "out.toml", **options)
    assert list(tmp_path.iterdir()) == [path]


def test_scores_whose_names_run_together_are_not_taken_in_the_order_given(tmp_path):
    fire = np.tile([0.2, 0.9], 50)
    path = write(tmp_path / "t.csv", state=["calm", "fire"] * 50, PFIRE=fire, PCALM=1 - fire)
    scenario = fit(path, agents={"cam": ["PFIRE", "PCALM"]}, models={"cam": "scores"})
    assert scenario["agents"][0]["columns"] == ["PCALM", "PFIRE"]
