"""Runs with the guard or another pooling rule: the log, its analysis, its replay and its report."""

import csv
import math
import re

import numpy as np
import pytest

import fleetfuse
from fleetfuse import InputError
from fusion_core.rules import decide
from fusion_core.runlog import LogWriter, Provenance
from tests.support import cli, memory
from tests.support.field import Field
from tests.support.fleets import gaussian, paper, paper_table, trio, trio_table

LIE = {"agent": "agent-2", "log_belief": [-10_000, 0], "noise": 1}
INVERTED = {"agent": "agent-4", "kind": "inverted", "gain": 5}
ATTACK = {"interventions": [LIE], "faults": [INVERTED], "protocol": "symmetric", "rounds": 600}


def beliefs(run):
    return fleetfuse.history(run).log_beliefs


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    return memory.logged(tmp_path_factory.mktemp("guarded"), paper(**ATTACK, guard=True)).folder


def test_the_theory_is_that_of_the_agents_that_were_heard(guarded):
    result = fleetfuse.analyze(guarded)
    assert [(s.agent, s.last_round) for s in result.set_aside] == [
        ("agent-2", None),
        ("agent-4", None),
    ]
    assert (result.verdict, result.replay_error) == ("agrees", 0)
    # The growth of the symmetric protocol, worked by hand for the other ten.
    weights, p = np.repeat([0.125, 0.075, 0.05], 4), np.repeat([0.8, 0.6, 0.4, 0.2], 3)
    gains = weights / (1 - weights * (1 - p)) * ~np.isin(range(12), [1, 3])
    growth = gains @ np.tile([0.125, 0.5], 6) / (1 + gains @ (1 - p))
    assert result.growth["H1"].theory == pytest.approx(growth)
    liar = result.agents["agent-2"]
    assert liar.heard < 0.05 < 0.7 < liar.participation
    assert liar.limited == round(liar.heard * 600)
    assert result.messages["fused"] == round(sum(a.heard for a in result.agents.values()) * 600)

    table = paper_table(**ATTACK)
    simulated = fleetfuse.simulate(table, protocols="symmetric", guard=True, trials=30)["symmetric"]
    assert (simulated.accuracy, list(simulated.aside)) == (1, ["agent-2", "agent-4"])
    assert simulated.growth["H1"].theory == pytest.approx(growth)
    assert simulated.growth["H1"].measured == pytest.approx(growth, rel=0.05)


def test_a_replay_can_take_the_guard_away_and_put_it_back(guarded, tmp_path):
    rerun = memory.fused(memory.drive(paper(**ATTACK)))
    bare = cli.as_json("replay", guarded, "--no-guard", "--out", tmp_path / "bare")
    assert (bare["guard"], bare["accuracy"] < 0.01) == (False, True)
    np.testing.assert_allclose(beliefs(tmp_path / "bare"), rerun, atol=1e-7)
    again = fleetfuse.replay(tmp_path / "bare", tmp_path / "again", guard=True)
    assert again.set_aside == fleetfuse.analyze(guarded).set_aside
    np.testing.assert_allclose(beliefs(tmp_path / "again"), beliefs(guarded), atol=1e-7)


def test_the_export_and_the_report_say_what_the_guard_did(guarded, tmp_path):
    spell = fleetfuse.report(guarded, tmp_path / "report.html").set_aside[0]
    page = (tmp_path / "report.html").read_text()
    assert f"<tr><td>agent-2</td><td>{spell.first_round}</td><td>the end</td>" in page
    assert "If the guard missed the lie" in page
    assert "the theory leaves out &#34;agent-2&#34;, &#34;agent-4&#34;" in page
    fleetfuse.export(guarded, tmp_path / "uplinks.csv", uplinks=True)
    with (tmp_path / "uplinks.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["agent"] == "agent-2"]
    expected = ["limited" if int(r["round"]) < spell.first_round else spell.reason for r in rows]
    assert [row["guard"] for row in rows] == expected


def test_balance_leaves_the_weight_of_an_agent_that_was_set_aside(guarded):
    result = fleetfuse.balance(guarded)
    assert (result.weights["agent-2"], result.weights["agent-4"]) == (0.125, 0.125)
    assert result.after.largest_impact < result.before.largest_impact / 2
    assert "were set aside" in result.notes[0]


def test_with_nobody_lying_the_guard_changes_no_bit():
    plain, guarded = (memory.drive(trio(protocol="symmetric", guard=on)) for on in (False, True))
    np.testing.assert_array_equal(memory.fused(guarded), memory.fused(plain))


def test_an_agent_stays_aside_across_a_restart_and_the_log_replays(tmp_path):
    agents = [{"name": name, "model": gaussian(0, 1, 2)} for name in "abcd"]
    pin = {"agent": "d", "log_belief": [-50, 0, 0], "last_round": 50}
    field = Field(trio(agents=agents, interventions=[pin], protocol="symmetric", guard=True))
    field.start_server()
    for name in "abcd":
        field.start_agent(name, participation=0.7)
    field.run(40)
    field.kill(field.server)
    before = len(field.records)
    field.start_server()
    field.run(30)
    with LogWriter(tmp_path, field.scenario, Provenance("recorded", period=1.0)) as log:
        for record in field.records:
            log.append(record)
    result = fleetfuse.analyze(tmp_path)
    [spell] = result.set_aside
    assert (spell.agent, spell.first_round < before, spell.last_round) == ("d", True, None)
    assert (result.events["start"], result.replay_error) == (2, 0)
    assert fleetfuse.replay(tmp_path, tmp_path / "again").set_aside == [spell]
    np.testing.assert_allclose(beliefs(tmp_path / "again"), beliefs(tmp_path), atol=1e-9)


@pytest.mark.parametrize(
    ("rule", "protocol"), [("arithmetic", "asymmetric"), ("median", "symmetric")]
)
def test_under_another_rule_an_impact_is_that_of_a_real_rerun(rule, protocol, tmp_path):
    keys = {"pooling": rule, "protocol": protocol, "forgetting": 0.3, "rounds": 250}
    result = memory.analyzed(tmp_path / "run", trio(**keys))
    assert (result.verdict, result.replay_error) == ("no-theory", 0)
    assert math.isnan(result.log_ratio["y"].theory)
    free, pinned = beliefs(tmp_path / "run"), trio(**keys, interventions=[{"agent": "b"}])
    rerun = memory.fused(memory.drive(pinned))
    assert result.agents["b"].flipped == np.mean(decide(rerun) != decide(free)) > 0

    def truth_belief(run):
        return 1 / np.exp((run - run[:, :1])[28:].mean(axis=0)).sum()

    impact = truth_belief(free) - truth_belief(rerun)
    assert result.agents["b"].impact.measured == pytest.approx(impact, abs=0.005)

    memory.logged(tmp_path / "usual", trio(**keys | {"pooling": "geometric"}))
    fleetfuse.replay(tmp_path / "usual", tmp_path / "other", pooling=rule)
    np.testing.assert_allclose(beliefs(tmp_path / "other"), free, atol=1e-9)


def test_no_closed_form_is_offered_for_another_rule(tmp_path):
    for command in (fleetfuse.theory, fleetfuse.balance):
        with pytest.raises(InputError, match="no closed form holds for median pooling"):
            command(trio_table(pooling="median"))
    memory.logged(tmp_path / "run", trio(pooling="median", rounds=30))
    fleetfuse.report(tmp_path / "run", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "No closed form holds" in page
    assert "does not make median pooling safe" in page
    assert not re.search("side by side|overturn|nan", re.sub(r'src="[^"]*"', "", page))
