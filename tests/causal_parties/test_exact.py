"""Answers on exact distributions, against truth by brute force and against other libraries."""

import json
import re
from collections import Counter
from itertools import pairwise, product

import causaleffect
import numpy as np
import pytest

import fleetfuse
from tests.support.causal import Model, estimate, numbers, random_case

EXACT = {"abs": 1e-9}


def many(seeds, each):
    return range(each * len(seeds))


def model_of(text, seed=1):
    """From "A>B B~C"."""
    arrows, confounded = ([e.split(m) for e in text.split() if m in e] for m in ">~")
    return Model.draw(np.random.default_rng(seed), arrows, confounded)


def peer_identifies(case):
    model, query = case.model, case.query
    edges = [*map("->".join, model.arrows), *map("<->".join, model.confounded)]
    graph = causaleffect.createGraph([*edges, *(f"{v}->end" for v in model.sizes)])
    found = causaleffect.ID(set(query["outcome"]), set(query["do"]), graph, set(query["given"]))
    return found.hedge is None


def test_random_models_match_the_truth_and_the_peers_verdict(seeds):
    statuses = Counter()
    for seed in many(seeds, 5):
        case = random_case(seed)
        answer = estimate(case.parties(), **case.query)
        statuses[answer.status] += 1
        if not case.is_covered():
            assert answer.status == "unsupported-split", seed
        elif peer_identifies(case):
            assert numbers(answer) == pytest.approx(case.model.truth(**case.query), **EXACT), seed
        else:
            assert answer.status == "not-identifiable", seed
    print(dict(statuses))
    assert statuses["identified"] > 0.7 * statuses.total()
    assert len(statuses) == 3


def test_impossible_values_give_the_truth_or_no_number(seeds):
    statuses = Counter()
    for seed in many(seeds, 3):
        case = random_case(seed, zeros=0.4)
        answer = estimate(case.parties(), **case.query)
        statuses[answer.status] += 1
        if answer.status == "identified":
            assert numbers(answer) == pytest.approx(case.model.truth(**case.query), **EXACT), seed
    print(dict(statuses))
    assert statuses["identified"] > statuses["insufficient-data"] > 0


def evaluated(formula, model, values):
    """The printed formula's value, by turning it into Python."""

    def probability(names, head, *given):
        table = model.joint([name.rstrip("'") for name in (*given, head)])
        row = table[tuple(names[name] for name in given)]
        return row[names[head]] / row.sum()

    def expression(tokens):
        token = tokens.pop(0)
        if token.startswith(("Σ", "for any")):
            bound, body = re.findall(r"[A-Z]\w*'*", token), expression(tokens)
            cells = list(product([0, 1], repeat=len(bound)))[: None if token[0] == "Σ" else 1]
            return lambda v: sum(body(v | dict(zip(bound, c, strict=True))) for c in cells)
        if token == "[":
            first = expression(tokens)
            assert tokens.pop(0) == "]"
        else:
            first = lambda v: probability(v, *re.findall(r"\w+'*", token[1:]))  # noqa: E731
        if not tokens or tokens[0] == "]":
            return first
        power = -1 if tokens[0] == "/" and tokens.pop(0) else 1
        rest = expression(tokens)
        return lambda v: first(v) * rest(v) ** power

    return expression(re.findall(r"Σ_\{.*?\}|for any .*?:|P\(.*?\)|[][/]", formula))(values)


def test_the_textbook_graphs_get_their_verdicts_numbers_and_formulas(recordings):
    graphs = json.loads((recordings / "textbook-graphs.json").read_text(encoding="utf-8"))
    assert len(graphs) == 22
    for graph in graphs:
        model = Model.draw(np.random.default_rng(1), graph["directed"], graph["bidirected"])
        do, given = dict.fromkeys(graph["do"], 1), dict.fromkeys(graph["given"], 0)
        answer = estimate(model.parties(), outcome=graph["outcome"], do=do, given=given)
        if not graph["identifiable"]:
            assert answer.status == "not-identifiable", graph["name"]
            continue
        truth = model.truth(graph["outcome"], do, given)
        assert numbers(answer) == pytest.approx(truth, **EXACT), graph["name"]
        values = do | given | dict.fromkeys(graph["outcome"], 0)
        assert evaluated(answer.formula, model, values) == pytest.approx(truth[0]), graph["name"]


SHAPES = {
    "napkin": ("W>Z Z>X X>Y W~X W~Y", {"X": 1}, {}),
    "a front door of two mediators": ("X>M X>K M>Y K>Y X~Y", {"X": 1}, {}),
    "two treatments": ("A>B Z>A Z>B A>Y B>Y Z>Y", {"A": 1, "B": 0}, {}),
    "two treatments, the other way round": ("A>B Z>A Z>B A>Y B>Y Z>Y", {"B": 0, "A": 1}, {}),
    "no back-door set": ("X>M M>Y X~Y", {"X": 0}, {}),
    "one treatment causes another, given Z": ("A>B B>Y A>Y Z>B Z>Y", {"A": 1, "B": 0}, {"Z": 1}),
    "treating a collider, asking about its parent": ("Y>X Z>X", {"X": 1}, {"Z": 1}),
    "evidence that follows the outcome": ("X>Y Y>Z W>X W>Z", {"X": 1}, {"Z": 1}),
    "no treatment": ("Z>X Z>Y X>Y", {}, {"X": 1}),
}  # fmt: skip


@pytest.mark.parametrize(("edges", "do", "given"), SHAPES.values(), ids=SHAPES)
def test_shapes_that_other_libraries_have_got_wrong(edges, do, given):
    model = model_of(edges)
    answer = estimate(model.parties(), outcome="Y", do=do, given=given)
    truth = model.truth(["Y"], do, given)
    assert numbers(answer) == pytest.approx(truth, **EXACT)
    assert evaluated(answer.formula, model, do | given | {"Y": 1}) == pytest.approx(truth[1])


def test_a_chain_and_a_declared_latent_variable_are_a_front_door():
    model = model_of("X>M M>Y X~Y")
    party = model.parties()[0] | {"diagram": "dag { X -> M -> Y; U [latent]; X <- U -> Y }"}
    answer = estimate(party, outcome="Y", do={"X": 1})
    assert numbers(answer) == pytest.approx(model.truth(["Y"], {"X": 1}), **EXACT)
    assert answer.formula == "Σ_{M} P(M | X) [Σ_{X'} P(X') P(Y | M, X')]"


@pytest.mark.parametrize("asker", [0, 1])
@pytest.mark.parametrize(("a", "b"), ["AB", "BA"])
def test_a_path_through_the_neighbour_orders_two_confounded_variables(a, b, asker):
    model = model_of(f"X>{a} {a}>P P>M M>{b} {a}~{b} {b}>Y")
    parties = model.parties({"one": ["X", a, "M", b, "Y"], "two": [a, "P", "M"]}, [("one", "two")])
    answer = estimate([parties[asker], parties[1 - asker]], outcome="Y", do={"X": 1})
    assert numbers(answer) == pytest.approx(model.truth(["Y"], {"X": 1}), **EXACT)


@pytest.mark.parametrize("asker", [0, 1])
def test_a_path_may_cross_one_link_many_times(asker):
    model = model_of("X>S1 S1>B1 B1>S2 S2>A1 A1>S3 S3>B2 B2>S4 S4>A2 A2>S5 S5>Y B1~B2")
    shared = ["S1", "S2", "S3", "S4", "S5"]
    holdings = {"one": ["X", "A1", "A2", *shared], "two": ["B1", "B2", "Y", *shared]}
    parties = model.parties(holdings, [("one", "two")])
    query = {"outcome": ["Y", "A1"], "do": {"X": 1}, "given": {"B2": 0}}
    answer = estimate([parties[asker], parties[1 - asker]], **query)
    assert numbers(answer) == pytest.approx(model.truth(**query), **EXACT)


def test_a_contrast_is_the_difference_of_two_true_answers():
    model = model_of("A>S B>S S>Y B>Y A~B")
    parties = model.parties({"one": ["A", "B", "S"], "two": ["B", "S", "Y"]}, [("one", "two")])
    answer = fleetfuse.identify(parties, outcome="Y", do={"A": 1, "B": 1}, versus={"b": 0})
    first, second = (model.truth(["Y"], {"A": 1, "B": b}) for b in (1, 0))
    assert answer.versus_query == "P(Y | do(A = 1, B = 0))"
    assert [cell.p for cell in answer.versus] == pytest.approx(second, **EXACT)
    assert [cell.difference for cell in answer.contrast] == pytest.approx(first - second, **EXACT)


def test_three_hundred_variables_need_no_joint_table():
    names = [f"V{n}" for n in range(300)]
    random = np.random.default_rng(1)
    flips = random.random((300, 2000)) < 0.02
    columns = dict(zip(names, np.logical_xor.accumulate(flips).astype(int), strict=True))
    columns["V0"] = random.integers(0, 2, 2000)
    party = {"name": "all", "diagram": " -> ".join(names), "data": columns}
    expected = np.array([0.0, 1.0])
    for cause, effect in pairwise(names):
        counts = np.histogram2d(columns[cause], columns[effect], 2)[0]
        expected = expected @ (counts / counts.sum(1, keepdims=True))
    assert numbers(estimate(party, outcome="V299", do={"V0": 1})) == pytest.approx(expected)
