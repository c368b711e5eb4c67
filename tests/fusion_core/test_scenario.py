import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fusion_core.errors import InputError
from fusion_core.scenario.reader import read_toml, resolve
from tests.support.fleets import gaussian, trio, trio_table

SCHEDULE = [{"round": 1, "state": "x"}, {"round": 5, "state": "z"}]


def with_agent(**keys):
    return {"agents": [{"name": "car-3", "model": gaussian(0, 1, 2)} | keys]}


def with_pin(**keys):
    return {"interventions": [{"agent": "a"} | keys]}


def test_weights_are_normalised_over_every_member_of_a_group():
    scenario = trio(agents=[{"name": "car", "count": 3}, {"name": "bus", "weight": 5}])
    assert [agent.name for agent in scenario.agents] == ["car-1", "car-2", "car-3", "bus"]
    assert scenario.weights.tolist() == [0.125, 0.125, 0.125, 0.625]


def test_an_intervention_can_name_a_group_a_member_or_several():
    agents = [{"name": "car", "count": 2}, {"name": "van", "count": 2}, {"name": "bus"}]
    scenario = trio(agents=agents, interventions=[{"agent": ["car", "van-2"], "belief": "uniform"}])
    assert [i.pin.agent for i in scenario.interventions] == [0, 1, 3]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [({}, 0), ({"truth": SCHEDULE}, 0.2), ({"truth": None}, 0.2), ({"label": "state"}, 0.2)],
)
def test_forgetting_is_on_unless_the_truth_is_one_fixed_state(changes, expected):
    assert trio(**changes).forgetting == expected


def test_phases_are_cut_at_changes_and_at_both_ends_of_a_window():
    scenario = trio(truth=SCHEDULE, rounds=9, **with_pin(first_round=3, last_round=6))
    phases = [(p.rounds.start, p.rounds[-1], p.state, len(p.pins)) for p in scenario.phases()]
    assert phases == [(1, 2, 0, 0), (3, 4, 0, 1), (5, 6, 2, 1), (7, 9, 2, 0)]


def test_an_extreme_log_belief_stays_finite():
    pin = trio(**with_pin(log_belief=[-1000, 0, 0])).interventions[0].pin
    np.testing.assert_allclose(pin.log_belief, np.array([-1000, 0, 0]) - np.log(2))


def test_letter_case_and_quoted_numbers_change_nothing():
    table = trio_table(truth="X", seed="1", pooling="Geometric")
    assert resolve(table | {"Protocol": "SYMMETRIC"}) == trio(protocol="symmetric")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"protocl": "x"}, 'unknown key "protocl"; did you mean "protocol"?'),
        (with_agent(wieght=1), 'agent "car-3": unknown key "wieght"; did you mean "weight"?'),
        (with_agent(rounds=5), "it belongs at the top of the file"),
        (with_agent(model=gaussian(0, 1)), "mean has 2 entries, but there are 3 hypotheses"),
        (with_agent(model=gaussian([0, 1], [1], [2, 3])), "a vector of the same length"),
        (with_agent(model=gaussian(0, 1, 2, std=0)), "the divergence is infinite"),
        (with_agent(model=gaussian(0, 1, 1e200)), "is infinite or nearly so"),
        (with_agent(model=gaussian(0, 1, float("nan"))), "numbers must be finite"),
        (with_agent(model={"kind": "gausian"}), 'did you mean "gaussian"?'),
        (with_agent(model={"kind": "poisson", "rate": [0, 1, 2]}), "divergence is infinite"),
        (
            with_agent(model={"kind": "categorical", "probabilities": [[1, 0], [0.5, 0.5]] * 2}),
            "probabilities has 4 entries",
        ),
        (
            with_agent(model={"kind": "categorical", "probabilities": [[1, 0], [0, 1], [1, 0]]}),
            "the divergence is infinite",
        ),
        (
            with_agent(model={"kind": "categorical", "probabilities": [[0.5, 0.4]] * 3}),
            "row 1 of probabilities sums to 0.9",
        ),
        (with_agent(model={"kind": "scores", "prior": [1, 0, 0]}), "prior holds a 0"),
        (with_agent(weight=-1), "weight cannot be -1; expected a number of at least 0"),
        (with_agent(weight=0), "every agent's weight is 0"),
        (with_agent(participation="0,5"), 'participation cannot be "0,5"; expected a number'),
        (with_agent(columns=["p", "q"]), "columns names 2, but the model reads 1"),
        (with_agent(name="a/b"), "cannot hold /, +, # or a space"),
        (with_agent(name="Server"), "is reserved"),
        (with_agent(name="n" * 98, count=10), "ends in -10, so the group's may have 97"),
        (with_agent(count=10**9), "at most 10000"),
        ({"agents": [{"name": "a", "count": 2}, {"name": "A-2"}]}, 'two agents are called "A-2"'),
        ({"agents": []}, "there must be 1 to 10,000 agents"),
        ({"hypotheses": ["x", "y", "X"]}, 'two hypotheses are called "X"'),
        ({"truth": "w"}, 'truth: "w" is not one of the hypotheses'),
        ({"truth": SCHEDULE[1:]}, "must start with an entry for round 1"),
        ({"forgetting": 1.5}, "expected a number of at most 1"),
        (with_pin(agent="d"), 'intervention 1: "d" is not one of the agents'),
        (with_pin(belief=[1, 0, 0]), "use log_belief"),
        (with_pin(belief=[0.5, 0.5]), "belief has 2 entries"),
        (with_pin(first_round=5, last_round=4), "last_round comes before first_round"),
        ({"interventions": [{"agent": "a"}, {"agent": "a", "first_round": 9}]}, "in round 9"),
    ],
)
def test_a_mistake_is_named_with_its_place(changes, message):
    with pytest.raises(InputError) as caught:
        trio(**changes)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"seed = 1\nweight = 0,5\n", "at line 2.*weight = 0,5"),
        ("seed = 1".encode("utf-16"), "not UTF-8"),
        (b"a = " + b"[" * 5000, "nested too deeply"),
        (b"", "the file is empty"),
    ],
)
def test_a_file_that_is_not_toml_is_refused(tmp_path, content, message):
    (tmp_path / "s.toml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_toml(tmp_path / "s.toml")


VALUES = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "x", "uniform", "a\nb"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("round"), inner),
)


@settings(max_examples=400)
@given(st.data(), VALUES)
def test_any_value_anywhere_is_accepted_or_refused_in_one_line(data, value):
    table = trio_table(**with_pin(belief=[0.2, 0.3, 0.5], idle="silent"))
    agents = table["agents"]
    place = data.draw(
        st.sampled_from([table, *table["interventions"], *agents, *(a["model"] for a in agents)])
    )
    place[data.draw(st.sampled_from([*place, "cap", "columns", "informativeness"]))] = value
    try:
        total, message = resolve(table).weights.sum(), ""
    except InputError as error:
        total, message = 1, str(error)
    assert np.isclose(total, 1)
    assert "\n" not in message
