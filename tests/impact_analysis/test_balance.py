import json
import math
import tomllib
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import example, given, settings
from scipy.optimize import brentq, minimize

import fleetfuse
from fleetfuse.cli import main
from fleetfuse.scenarios import load
from fusion_core.errors import InputError
from fusion_core.scenario.reader import resolve
from impact_analysis.balance import Problem
from impact_analysis.balance.document import rewritten, table_of
from impact_analysis.balance.response import Response, Slopes, evidence_of
from impact_analysis.fit.document import scenario_text
from impact_analysis.theory.prediction import impact_of_each
from tests.support import memory
from tests.support.fleets import gaussian, paper, paper_table, road, scenarios, trio_table


def fleet(*agents, **changes):
    named = [{"name": f"a{k}", "model": gaussian(0, 1)} | a for k, a in enumerate(agents)]
    return {"hypotheses": ["x", "y"], "truth": "x", "agents": named} | changes


def best_log_ratio(d):
    """Without forgetting, equal log-ratios λ need π p ∝ 1 / (λ + d), so Σ d / (λ + d) = 1."""
    return brentq(lambda level: (d / (level + d)).sum() - 1, 1e-9, d.sum())


def test_the_papers_fleet_reaches_the_exact_optimum(tmp_path):
    result = fleetfuse.balance("paper", tmp_path / "fair.toml")
    best = 1 / (1 + math.exp(best_log_ratio(np.tile([0.125, 0.5], 6))))
    assert result.before.largest_impact == pytest.approx(0.226, abs=5e-4)
    assert result.before.fairness == pytest.approx(0.382, abs=5e-4)
    assert result.after.largest_impact == pytest.approx(best, rel=1e-3)
    assert result.after.fairness > 0.9999
    written = fleetfuse.theory(tmp_path / "fair.toml")["asymmetric"]
    assert max(a.impact for a in written.agents.values()) == pytest.approx(best, rel=1e-3)
    weights = np.array([a.weight_after for a in result.agents.values()])
    drives = np.repeat([0.8, 0.6, 0.4, 0.2], 3) * np.tile([0.125, 0.5], 6)
    assert (result.before.speed, result.after.speed) == pytest.approx((0.173125, weights @ drives))
    assert not fleetfuse.balance(tmp_path / "fair.toml").changed


def test_a_run_over_mqtt_confirms_it(tmp_path, mosquitto):
    fleetfuse.balance("paper", tmp_path / "fair.toml")
    run = fleetfuse.run(
        tmp_path / "fair.toml", out=tmp_path / "run", rounds=1400, broker=mosquitto, processes=1
    )
    assert run.verdict == "agrees"
    measured = [agent.impact.measured for agent in run.agents.values()]
    assert measured == pytest.approx([0.0345] * 12, abs=0.025)


def test_unlike_agents_whose_impacts_underflow_reach_the_exact_optimum():
    random = np.random.default_rng(0)
    means, chances = random.uniform(2, 5, 200), random.uniform(0.1, 1, 200)
    agents = [
        {"participation": p, "model": gaussian(0, mean)}
        for mean, p in zip(means, chances, strict=True)
    ]
    after = fleetfuse.balance(fleet(*agents)).after
    assert after.largest_impact == 0
    assert -after.log_largest_impact == pytest.approx(best_log_ratio(means**2 / 2), abs=0.01)
    assert after.fairness > 0.999


@pytest.mark.parametrize(("protocol", "forgetting"), [("symmetric", 0.0), ("asymmetric", 0.1)])
def test_another_solver_finds_nothing_better(protocol, forgetting):
    problem = Problem.stated(road(protocol=protocol, forgetting=forgetting))

    def impacts(point):
        changed = replace(problem.fleet, weights=point[:-1] / point[:-1].sum())
        return impact_of_each(changed, problem.informativeness, problem.shares, "silent").value

    rival = minimize(
        lambda point: point[-1],
        [*problem.fleet.weights, 1],
        method="SLSQP",
        bounds=[(0.01, 1)] * 7,
        constraints={"type": "ineq", "fun": lambda point: point[-1] - impacts(point)},
    )
    after = fleetfuse.balance(table_of(problem.scenario)).after
    assert after.largest_impact == pytest.approx(impacts(rival.x).max(), rel=1e-3)


@pytest.mark.parametrize("forgetting", [0.0, 0.1])
def test_the_gradient_matches_differences(forgetting):
    problem = Problem.stated(road(protocol="symmetric", forgetting=forgetting))
    evidence, weights = evidence_of(problem), problem.fleet.weights
    random, now = np.random.default_rng(0), Response(problem, evidence, weights)
    by_impacts = random.normal(size=6)
    slopes = Slopes(forgetting, *(random.normal(size=x.shape) for x in (now.speeds, now.lies)))

    def value(step):
        at = Response(problem, evidence, weights * np.exp(step))
        rest = zip(slopes, (at.log_doubt, at.speeds, at.lies), strict=True)
        return by_impacts @ at.log_impacts + sum(np.sum(slope * x) for slope, x in rest)

    differences = [(value(step) - value(-step)) / 2e-6 for step in 1e-6 * np.eye(6)]
    assert now.gradient(by_impacts, slopes) == pytest.approx(differences, abs=1e-6)


@settings(max_examples=10)
@given(scenarios())
def test_any_fleet_ends_no_worse_and_within_the_limits(scenario):
    result = fleetfuse.balance(table_of(scenario))
    before, after = result.before, result.after
    assert after.log_largest_impact <= before.log_largest_impact
    assert after.speed >= (0.499 if scenario.forgetting else 0.099) * before.speed
    if scenario.forgetting:
        assert after.doubt + after.largest_impact <= before.doubt + before.largest_impact + 1e-3
        assert not after.weakest_lie < 0.999 * before.weakest_lie


def test_the_agents_that_cannot_help_are_named():
    idle = [{"weight": 0}, {"participation": 0, "weight": 3}, {"model": gaussian(0, 0)}]
    result = fleetfuse.balance(fleet({"weight": 4}, {}, *idle))
    assert result.weights == pytest.approx({"a0": 3, "a1": 3, "a2": 0, "a3": 3, "a4": 0})
    assert [note.split(": ")[1] for note in result.notes] == ['"a2".', '"a3".', '"a4".']


def test_with_forgetting_the_weight_does_not_go_to_the_agent_that_knows_least():
    table = fleet({}, {}, {}, {"model": gaussian(0, 0.01)}, forgetting=0.2)
    assert fleetfuse.balance(table, keep_speed=0).agents["a3"].weight_after < 0.3


def test_the_speed_to_keep_is_the_users_choice():
    result = fleetfuse.balance("paper", keep_speed=0.9)
    assert result.after.speed == pytest.approx(0.9 * result.before.speed, rel=1e-3)
    assert 0.035 < result.after.largest_impact < 0.1
    assert "90% of the speed" in result.notes[-1]


@pytest.mark.parametrize("agent", [{}, {"count": 5}, {"participation": 0}])
def test_with_nothing_to_choose_the_weights_stay(agent):
    result = fleetfuse.balance(fleet(agent | {"weight": 7}))
    assert (result.changed, result.weights) == (False, {"a0": 7})


BEFORE = """\
# Mine
hypotheses = ["x", "y"]  # two
truth = "x"

[[agents]]
name = "car"  # a group
count = 3
model = { kind = "gaussian", mean = [0, 1], std = 1 }

[[interventions]]
agent = "bus"

# The bus
[[agents]]
  name = "bus"
  Weight = 5       # too much
  [agents.model]
  kind = "gaussian"
  mean = [0, 1]
  std = 1
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_file_keeps_its_comments_and_layout(tmp_path, newline):
    (tmp_path / "a.toml").write_text(BEFORE, newline=newline)
    fleetfuse.balance(tmp_path / "a.toml", tmp_path / "b.toml", protocol="symmetric")
    expected = (
        BEFORE.replace("a group\n", "a group\nweight = 2.0\n")
        .replace("5       #", "2.0     #")
        .replace("two\n", 'two\nprotocol = "symmetric"\n')
    )
    assert (tmp_path / "b.toml").read_bytes() == expected.replace("\n", newline).encode()


def test_inline_agents_get_their_weights_too():
    text = 'agents = [\n  {name = "a"},  # one\n  {name = "b", weight = 3},\n]\nhypotheses = [1, 2]'
    new = rewritten(text, {0: 0.5, 1: 1.5}, "symmetric")
    agents = [{"name": "a", "weight": 0.5}, {"name": "b", "weight": 1.5}]
    assert tomllib.loads(new) == {"agents": agents, "hypotheses": [1, 2], "protocol": "symmetric"}
    assert "# one" in new


@settings(max_examples=15)
@given(scenarios())
@example(resolve(fleet({"count": 2, "link": {"loss": 0.1, "outages": [{"seconds": 2}]}})))
@example(road())
def test_a_logged_scenario_can_be_written_out_again(scenario):
    def plain(each):
        return json.loads(msgspec.json.encode(each), parse_float=lambda x: pytest.approx(float(x)))

    again = resolve(tomllib.loads(scenario_text(table_of(scenario), [])))
    assert json.loads(msgspec.json.encode(again)) == plain(scenario)


def test_a_run_is_balanced_by_what_it_measured(tmp_path):
    actual = fleet({"participation": 0.3}, {}, {}, rounds=1500)
    stated = fleet({}, {}, {})
    run = memory.logged(tmp_path / "run", resolve(actual)).folder
    expected = fleetfuse.balance(actual).weights
    assert not fleetfuse.balance(stated).changed
    assert fleetfuse.balance(stated, run=run).weights == pytest.approx(expected, rel=0.15)
    result = fleetfuse.balance(run, tmp_path / "new.toml")
    assert result.basis == "measured"
    assert load(tmp_path / "new.toml").weights * 3 == pytest.approx(
        list(expected.values()), rel=0.15
    )
    with pytest.raises(InputError, match='same agents, but only one of them has "a2"'):
        fleetfuse.balance(fleet({}, {}), run=run)


def test_an_agent_that_was_muted_or_hardly_heard_keeps_its_weight(tmp_path):
    run = memory.logged(tmp_path / "run", paper(rounds=25)).folder
    fleetfuse.replay(run, tmp_path / "muted", mute="agent-1", rounds="1:3")
    result = fleetfuse.balance(tmp_path / "muted")
    assert (result.weights["agent-1"], result.weights["agent-12"]) == (0.125, 0.05)
    assert result.weights["agent-2"] != 0.125
    assert "spoke under 10 times" in result.notes[0]


def test_the_command_prints_json_and_replaces_a_file_only_by_force(tmp_path):
    out = tmp_path / "fair.toml"
    out.write_text("mine")
    command = ["balance", "road", "--out", str(out)]
    assert (CliRunner().invoke(main, command).exit_code, out.read_text()) == (2, "mine")
    result = json.loads(CliRunner().invoke(main, [*command, "--force", "--json"]).stdout)
    assert result["weights"] == {
        agent["name"]: agent["weight"] for agent in tomllib.loads(out.read_text())["agents"]
    }
    assert "The fleet learns 33% more slowly." in CliRunner().invoke(main, "balance paper").stdout


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (trio_table(agents=[{"name": "a"}]), {}, "the theory needs a gaussian"),
        (paper_table(), {"keep_speed": 2}, "a share from 0 to 1"),
        (paper_table(), {"labels": "a.csv"}, "they need --run"),
        (paper_table(), {"run": "run", "protocol": "symmetric"}, "its own protocol"),
        (
            {
                "hypotheses": [*range(40)],
                "agents": [{"name": "a", "count": 700, "model": gaussian(*range(40))}],
            },
            {},
            "above the limit of 1,000,000",
        ),
    ],
)
def test_bad_input_is_named(table, options, message):
    with pytest.raises(InputError, match=message):
        fleetfuse.balance(table, **options)
