"""Finite data: the intervals' coverage, and what empty and sparse cells do."""

import numpy as np
import pytest
from scipy import stats

import fleetfuse
from tests.support.causal import Model, estimate, numbers, party

TWO = {"one": ["X", "M", "W", "S"], "two": ["W", "S", "R", "Y"]}
ARROWS = ["XM", "MS", "WX", "WS", "SY", "RY", "WY"]
DESIGNS = {
    "two parties": (ARROWS, ["XS"], TWO, {}, 2000),
    "two parties with the same rows": (ARROWS, ["XS"], TWO, {}, 2000),
    "evidence, and few rows": (["XS", "SY", "YZ", "XZ"], [], None, {"Z": 1}, 300),
    "napkin": (["WZ", "ZX", "XY"], ["WX", "WY"], None, {}, 3000),
}


def sampled(design, model, holdings, rows, random):
    parties = model.parties(holdings, [tuple(holdings)] if holdings else [], random, rows)
    if "same rows" in design:
        everything = model.parties(None, [], random, rows)[0]["data"]
        parties = [table | {"data": everything} for table in parties]
    return parties


def test_95_percent_intervals_cover_the_truth_in_92_to_98_percent_of_trials(seeds):
    """Each trial draws a new model. Trials without an answer are few, and left out."""
    covered, refusals = {}, []
    for design, (arrows, confounded, holdings, given, rows) in DESIGNS.items():
        trials = []
        for seed in range(4 * len(seeds)):
            random = np.random.default_rng(seed)
            model = Model.draw(random, arrows, confounded)
            parties = sampled(design, model, holdings, rows, random)
            query = {"outcome": "Y", "do": {"X": 1}, "versus": {"X": 0}, "given": given}
            try:
                answer = fleetfuse.identify(parties, seed=seed, **query)
            except fleetfuse.InputError as error:
                refusals.append(str(error))
                continue
            if answer.status == "identified":
                first, second = (model.truth(["Y"], {"X": x}, given)[1] for x in (1, 0))
                pairs = (answer.distribution[1], first), (answer.contrast[1], first - second)
                trials.append([cell.low <= truth <= cell.high for cell, truth in pairs])
        assert len(trials) >= 0.9 * 4 * len(seeds)
        covered[design] = np.array(trials)
        print(design, len(trials), covered[design].mean(0).round(3))
    # One pair of samples in a thousand differs enough by chance to be refused.
    print("refused", len(refusals))
    assert all("one population" in refusal for refusal in refusals)
    assert len(refusals) <= stats.binom.isf(0.001, 4 * len(seeds), 0.001)
    # A design's own rate is too noisy to hold to these bounds in a short run.
    for trials in covered.values() if len(seeds) >= 200 else [np.vstack([*covered.values()])]:
        assert (trials.mean(0) >= 0.92).all()
        assert (trials.mean(0) <= 0.98).all()


def test_a_plain_share_gets_the_usual_interval():
    table = party("a", "X -> Y", "X Y: 00 01 " + "11 " * 120 + "10 " * 280)
    cell = fleetfuse.identify(table, outcome="Y", do={"X": 1}, replicates=20_000).distribution[1]
    assert cell.p == pytest.approx(0.3)
    assert (cell.low, cell.high) == pytest.approx(stats.beta(120, 280).interval(0.95), abs=0.002)


def test_three_like_rows_do_not_pass_for_certainty():
    table = party("a", "X -> Y", "X Y: 11 11 11 " + "00 01 " * 50)
    answer = fleetfuse.identify(table, outcome="Y", do={"X": 1})
    assert numbers(answer) == [0, 1]
    assert answer.distribution[1].low < 0.6
    assert "fewer than 10 rows" in answer.notes[0]
    assert fleetfuse.identify(table, outcome="Y", do={"X": 0}).notes == []


def test_an_outcome_that_never_varied_is_not_certain():
    table, query = party("a", "X -> Y", "X Y: " + "00 10 " * 50), {"outcome": "Y", "do": {"X": 1}}
    answer = fleetfuse.identify(table, **query)
    assert (answer.distribution[0].low, "only one value" in answer.notes[0]) == (None, True)
    unseen = fleetfuse.identify(table | {"values": {"Y": [0, 1]}}, **query).distribution[1]
    assert unseen.p == 0
    assert 0.02 < unseen.high < 0.08  # the rule of three gives 0.06


def test_the_seed_fixes_the_intervals():
    def low(seed):
        table = party("a", "X -> Y")
        return fleetfuse.identify(table, outcome="Y", do={"X": 1}, seed=seed).distribution[0].low

    assert low(1) == low(1) != low(2)


def test_an_empty_stratum_gives_no_number_unless_the_answer_never_reaches_it():
    table = party("a", "Z -> X -> Y <- Z", "Z X Y: 000 001 010 011 100 101 101")
    answer = estimate(table, outcome="Y", do={"X": 1})
    assert (answer.status, answer.distribution) == ("insufficient-data", [])
    assert '"X", "Z"' in answer.reason
    assert numbers(estimate(table, outcome="Y", do={"X": 0}))[1] == pytest.approx(2 / 7 + 2 / 7)
    assert numbers(estimate(table, outcome="Y", do={"X": 1}, given={"Z": 0})) == [0.5, 0.5]


@pytest.mark.parametrize("asker", [0, 1])
def test_an_empty_stratum_names_its_party_and_no_private_variable(asker):
    parties = [
        party("a", "X -> S", "X S: 00 00 11 10", shares={"b": ["S"]}, queryable=["X"]),
        party(
            "b", "S -> Y <- age", "S age Y: 000 011 010 101", shares={"a": ["S"]}, queryable=["Y"]
        ),
    ]
    parties = [parties[asker], parties[1 - asker]]
    answer = estimate(parties, outcome="Y", do={"X": 1})
    assert answer.status == "insufficient-data"
    assert answer.reason.startswith('party "b" has no rows')
    assert '"S" and private variables' in answer.reason
    # Under X = 0, S is never 1, so the same gap does no harm.
    assert numbers(estimate(parties, outcome="Y", do={"X": 0})) == [0.75, 0.25]


@pytest.mark.parametrize("diagram", ["X -> Z -> Y", "X -> Z -> Y; X <-> Z", "X -> {Z Y}; Y -> Z"])
def test_impossible_evidence_gets_no_answer_even_where_its_factor_cancels(diagram):
    table = party("a", diagram, "X Z Y: 000 001 010 011 110 111")
    answer = estimate(table, outcome="Y", do={"X": 1}, given={"Z": 0})
    assert answer.status == "insufficient-data"
    assert "never show that Z = 0 can occur" in answer.reason
    assert numbers(estimate(table, outcome="Y", do={"X": 1}, given={"Z": 1})) == [0.5, 0.5]


def test_evidence_that_only_another_party_can_rule_out_gets_no_answer():
    parties = [
        party(
            "a", "S -> Z -> Y", "S Z Y: 000 001 110 111", shares={"b": ["S"]}, queryable=["Z", "Y"]
        ),
        party("b", "X -> S", "X S: 00 11", shares={"a": ["S"]}, queryable=["X"]),
    ]
    statuses = [estimate(parties, outcome="Y", do={"X": x}, given={"Z": 1}).status for x in (0, 1)]
    assert statuses == ["insufficient-data", "identified"]


def test_a_napkin_uses_the_strata_where_it_is_defined_for_its_interval_too():
    model = Model.draw(np.random.default_rng(3), ["WZ", "ZX", "XY"], ["WX", "WY"])
    (table,) = model.parties(rows=1e5)
    data = table["data"]
    data["n"] = np.where((data["Z"] == 0) & (data["W"] == 0), 0, data["n"])
    answer = fleetfuse.identify(table, outcome="Y", do={"X": 1})
    assert answer.distribution[1].high - answer.distribution[1].low < 0.03
