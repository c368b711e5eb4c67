"""The state machines, joined in memory: faults of the network, of peers and of files."""

import heapq
import json
import logging
import math
import random
import re
from itertools import count

import numpy as np
import pytest

from causal_parties import (
    Asker,
    Effort,
    Query,
    Responder,
    answer_in_memory,
    machines,
    resolve_party,
)
from causal_parties.dataset import Dataset
from fleetfuse import InputError, RunError
from fusion_core.topics import Topics
from tests.support.causal import estimate, numbers, party, random_case

TOPICS = Topics("test")
QUERY = {"outcome": "Y", "do": {"X": 1}}
EFFORT = Effort(replicates=100)


def loaded(tables):
    return [resolve_party(table).with_data() for table in tables]


def chain(**changes):
    """X -> S at a, S -> T at b, and T -> Y at c."""
    tables = {
        "a": party("a", "X -> S", shares={"b": ["S"]}, queryable=["X"]),
        "b": party("b", "S -> P -> T", shares={"a": ["S"], "c": ["T"]}),
        "c": party("c", "T -> Y", shares={"b": ["T"]}, queryable=["Y"]),
    }
    return [table | changes.get(name, {}) for name, table in tables.items()]


def drive(askers, responders, carry=lambda topic, payload, now: [(0.01, payload)]):
    """Run until all askers finish. `carry` gives each copy of a message, with its delay."""
    nodes, mail, order, now = [*askers, *responders], [], count(), 0.0

    def post(publications):
        for topic, payload in publications:
            for delay, copy in carry(topic, payload, now):
                heapq.heappush(mail, (now + delay, next(order), topic, copy))

    for node in nodes:
        post(node.tick(now))
    while mail or not all(asker.finished for asker in askers):
        now = max(now, min([node.wake_at for node in nodes] + [m[0] for m in mail[:1]]))
        assert now < 500
        if mail and mail[0][0] <= now:
            _, _, topic, payload = heapq.heappop(mail)
            for node in nodes:
                if topic in node.subscriptions and not node.finished:
                    post(node.receive(topic, payload, now))
        for node in nodes:
            if node.wake_at <= now:
                post(node.tick(now))
    return now


def put(tables, carry=None, query=QUERY, absent=()):
    first, *others = loaded(tables)
    asker = Asker(first, TOPICS, Query.of(**query), EFFORT)
    responders = [Responder(other, TOPICS) for other in others if other.name not in absent]
    return asker, drive([asker], responders, *filter(None, [carry]))


@pytest.mark.parametrize("seed", range(1, 40, 3))
def test_loss_repeats_and_reordering_change_nothing(seed):
    case, dice = random_case(seed), random.Random(seed)

    def carry(topic, payload, now):
        return [(dice.expovariate(3), payload) for _ in range(dice.choice([0, 1, 1, 1, 2]))]

    tables = case.parties(rows=5000)
    asker, _ = put(tables, carry, case.query)
    assert asker.answer() == answer_in_memory(loaded(tables), Query.of(**case.query), EFFORT)


def test_messages_name_only_shared_and_queried_variables_whatever_the_verdict():
    statuses = set()
    for seed in (n for n in range(60) if n % 4):
        case, sent = random_case(seed, zeros=0.4), []

        def carry(topic, payload, now, sent=sent):
            sent.append((topic.split("/")[-2:], payload.decode()))
            return [(0, payload)]

        statuses.add(put(case.parties(), carry, case.query)[0].answer().status)
        queried = {name for role in case.query.values() for name in role}
        for ends, text in sent:
            links = case.links if '"stop"' in text or '"gap":"' in text else [ends]
            shared = {v for a, b in links for v in case.holdings[a] if v in case.holdings[b]}
            assert set(re.findall(r"V\d+", text)) <= shared | queried, (seed, text)
    assert len(statuses) == 4


def test_every_party_can_ask_at_once_while_it_also_serves():
    case = random_case(3)
    parties = loaded(case.parties())
    queries = [case.query | {"do": dict.fromkeys(case.query["do"], n % 2)} for n in range(8)]
    askers = [Asker(parties[n // 2], TOPICS, Query.of(**q), EFFORT) for n, q in enumerate(queries)]
    responders = [Responder(one, TOPICS) for one in parties]
    drive(askers, responders)
    for asker, query in zip(askers, queries, strict=True):
        assert numbers(asker.answer()) == pytest.approx(case.model.truth(**query), abs=1e-9)
    assert [responder.wake_at for responder in responders] == [math.inf] * 4  # all is forgotten


def test_a_missing_party_is_named_after_the_timeout():
    asker, seconds = put(chain(), absent={"c"})
    with pytest.raises(RunError, match='party "c" did not answer "b" within 10 s'):
        asker.answer()
    assert 10 <= seconds < 11.5


def test_a_party_that_falls_silent_is_named():
    def carry(topic, payload, now):
        return [] if topic == TOPICS.link("c", "b") and b'"table"' in payload else [(0, payload)]

    with pytest.raises(RunError, match='party "c" fell silent'):
        put(chain(), carry)[0].answer()


def test_a_long_wait_further_down_is_not_silence():
    asker, seconds = put(chain(), lambda topic, payload, _: [(4 * ("c" in topic[-3:]), payload)])
    assert seconds > 60
    assert numbers(asker.answer()) == [0.5, 0.5]


def test_a_party_that_restarts_in_mid_query_says_so():
    first, second, third = loaded(chain())
    responders = [Responder(second, TOPICS), Responder(third, TOPICS)]

    def carry(topic, payload, now):
        if b'"order"' in payload:
            responders[1].__init__(third, TOPICS)
        return [(0, payload)]

    drive([asker := Asker(first, TOPICS, Query.of(**QUERY), EFFORT)], responders, carry)
    with pytest.raises(RunError, match='party "c" restarted'):
        asker.answer()


def test_abandoned_queries_are_bounded_and_then_forgotten():
    first, second = loaded([chain()[0], party("b", "S -> Y", shares={"a": ["S"]}, queryable="Y")])
    responder = Responder(second, TOPICS)

    def opening(now):
        (request,) = Asker(first, TOPICS, Query.of(**QUERY), EFFORT).tick(now)
        return json.loads(responder.receive(*request, now)[-1].payload)["body"]

    assert {opening(0)["kind"] for _ in range(machines.MAX_QUERIES)} == {"opened"}
    assert "busy" in opening(1)["reason"]
    assert opening(11)["kind"] == "opened"
    responder.tick(700)
    assert responder.wake_at == math.inf


def damaged(value, dice):
    """The same JSON with one part changed."""
    if isinstance(value, dict | list) and value and dice.random() < 0.85:
        key = dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = damaged(value[key], dice)
        return value
    return dice.choice([None, -1, 10**9, "", "P", "S", "Y", [], ["P"], ["S", "S"], {}, [[]]])


def test_a_damaged_message_ends_a_query_cleanly_and_leaves_the_parties_serving(caplog):
    first, *others = loaded(chain())
    responders = [Responder(other, TOPICS) for other in others]
    query, failures = Query.of("Y", {"X": 1}, {"S": 1}), 0
    for seed in range(150):
        dice, sent = random.Random(seed), count()

        def carry(topic, payload, now, dice=dice, sent=sent, victim=seed % 48):
            if next(sent) == victim:
                message = json.loads(payload)
                payload = json.dumps(message | {"body": damaged(message["body"], dice)}).encode()
            return [(0, payload)]

        drive([asker := Asker(first, TOPICS, query, EFFORT)], responders, carry)
        try:
            asker.answer()
        except (InputError, RunError):
            failures += 1
    assert failures > 100
    assert [record for record in caplog.records if record.levelno >= logging.ERROR] == []
    drive([asker := Asker(first, TOPICS, query, EFFORT)], responders)
    assert numbers(asker.answer()) == [0.5, 0.5]


def test_noise_on_a_link_is_ignored_and_another_version_is_named():
    def noisy(topic, payload, now):
        return [(0, b"\xff"), (0, b"[" * 10_000), (0, payload[:-2]), (0, payload)]

    assert numbers(put(chain(), noisy)[0].answer()) == [0.5, 0.5]
    asker, seconds = put(chain(), lambda _, p, __: [(0, p.replace(b'"version":1', b'"version":2'))])
    with pytest.raises(RunError, match="same version"):
        asker.answer()
    assert seconds == 0


def test_a_failure_inside_a_party_stays_in_its_own_log(monkeypatch, caplog):
    def counts(self, variables, counts=Dataset.counts):
        return {}["secret"] if "P" in variables else counts(self, variables)

    monkeypatch.setattr(Dataset, "counts", counts)
    with pytest.raises(RunError) as error:
        estimate(chain(), **QUERY)
    assert str(error.value) == 'party "b" failed; its own log says why'
    assert "secret" in caplog.text


def test_a_guess_at_a_private_name_gets_the_same_refusal_as_a_typing_error():
    def refusal(name):
        with pytest.raises(InputError, match="no party lets a query name") as error:
            estimate(chain(), outcome=name, do={"X": 1})
        return str(error.value).replace(name, "")

    assert refusal("P") == refusal("Q")


def test_a_private_variable_is_not_mistaken_for_an_outcome_of_the_same_name():
    middle = party("b", "S -> Y -> T", "S Y T: " + "000 000 011 111 111 100 " * 10)
    last = party("c", "T -> Y", "T Y: " + "00 00 00 01 11 11 11 11 " * 10)
    first = party("a", "X -> S", "X S: " + "00 11 " * 10)
    answer = estimate(chain(a=first, b=middle, c=last), **QUERY)
    assert numbers(answer)[1] == pytest.approx(2 / 3 + 1 / 3 * 1 / 4)


def test_neighbours_may_spell_and_order_their_values_differently():
    first = party("a", "X -> S", values={"S": ["on", "off", "idle"]})
    first["data"] = {"X": [0, 0, 1, 1], "S": ["off", "idle", "on", "off"]}
    second = party("b", "S -> Y", shares={"a": ["s"]}, queryable=["Y"])
    second["data"] = {"S": [9, 5, 5, 0], "Y": [1, 1, 0, 0]}
    second["bins"] = {"S": {"edges": [3, 7], "labels": ["Idle", "OFF", "On"]}}
    for tables in ([chain()[0] | first, second], [second, chain()[0] | first]):
        assert numbers(estimate(tables, **QUERY)) == [0.25, 0.75]


def skewed(ones, rows):
    return {
        "data": {
            "T": [0, 0, 1, 1],
            "Y": [0, 1, 0, 1],
            "n": np.repeat([1 - ones, ones], 2) * rows / 2,
        },
        "weight": "n",
    }


@pytest.mark.parametrize(
    ("ones", "rows", "refused"), [(0.56, 1e5, True), (0.54, 1e5, False), (0.7, 20, False)]
)
def test_marginals_are_refused_only_if_they_differ_much_and_beyond_chance(ones, rows, refused):
    middle = chain()[1]
    middle |= {"data": middle["data"] | {"n": [1000] * 80}, "weight": "n"}
    tables = chain(
        a={"data": {"X": [0, 0, 1, 1], "S": [0, 1, 0, 1]}}, b=middle, c=skewed(ones, rows)
    )
    if refused:
        with pytest.raises(InputError, match=r'"b" and "c" do not sample one population.* 0.06 '):
            estimate(tables, **QUERY)
    else:
        assert numbers(estimate(tables, **QUERY)) == pytest.approx([0.5, 0.5])


def test_shared_variables_must_also_agree_jointly():
    tables = [
        party(
            "a",
            "X -> S -> T",
            "X S T: " + "000 111 100 011 " * 50,
            shares={"b": ["S", "T"]},
            queryable="X",
        ),
        party("b", "S -> T -> Y", shares={"a": ["S", "T"]}, queryable="Y"),
    ]
    with pytest.raises(InputError, match=r'distributions of "S", "T" differ by 0.50'):
        estimate(tables, **QUERY)


BOTH = {"shares": {"b": ["S", "T"]}}
PAIR = {"shares": {"a": ["S", "T"]}, "queryable": ["Y"]}
BINS = {"edges": [0.5], "labels": [0, 1]}
FAULTS = {
    'disagree on what they share: only "b" has "P"': chain(
        b={"shares": {"a": ["S", "P"], "c": ["T"]}}
    ),
    'disagree on the edges between shared variables: only "a" has "S <-> T"': [
        chain()[0] | party("a", "X -> S <-> T", **BOTH),
        party("b", "{S T} -> Y", **PAIR),
    ],
    'disagree on the values of "T": only "c" has "2"': chain(c={"values": {"T": [0, 1, 2]}}),
    'disagree on the bins of "T"': chain(
        b={"bins": {"T": BINS}}, c={"bins": {"T": BINS | {"edges": [0.7]}}}
    ),
    'a cycle through "S", "T" and private variables': [
        chain()[0] | party("a", "X -> S -> P -> T", **BOTH),
        party("b", "T -> Q -> S -> Y", **PAIR),
    ],
    "the parties form a loop": chain(
        a={"shares": {"b": ["S"], "c": []}}, c={"shares": {"b": ["T"], "a": []}}
    ),
    '"X" names variables of two parties': chain(c=party("c", "T -> Y <- X", queryable=["X", "Y"])),
    '"c", which does not list it': chain(c={"shares": {}}),
    'joins "d" to "a"': [*chain(), party("d", "D")],
    "two parties are called": [*chain(), chain()[0]],
}


@pytest.mark.parametrize(("message", "tables"), FAULTS.items(), ids=[m[:40] for m in FAULTS])
def test_parties_that_do_not_fit_together_end_in_a_clear_error(message, tables):
    with pytest.raises(InputError, match=message):
        estimate(tables, **QUERY)


def test_a_cycle_through_three_parties_is_found():
    tables = [
        party("a", "X -> S; T -> P -> S", shares={"b": ["S", "T"]}, queryable="X"),
        party("b", "S -> U; V -> T", shares={"a": ["S", "T"], "c": ["U", "V"]}),
        party("c", "U -> Y -> V", shares={"b": ["U", "V"]}, queryable="Y"),
    ]
    for asker in range(3):
        with pytest.raises(InputError, match="have a cycle"):
            estimate(tables[asker:] + tables[:asker], **QUERY)


def test_private_causes_on_both_sides_are_an_unsupported_split_until_one_side_shares():
    maker = party("maker", "assist -> speed", shares={"operator": ["speed"]}, queryable="assist")
    operator = party("operator", "weather -> speed -> incident", shares={"maker": ["speed"]})
    query = {"outcome": "incident", "do": {"assist": 1}}
    answer = estimate([maker, operator | {"queryable": "incident"}], **query)
    assert answer.status == "unsupported-split"
    assert answer.reason.startswith('"speed" has causes on both sides')
    assert "one side must share its causes" in answer.reason
    assert "weather" not in answer.reason

    maker |= party("maker", "assist -> speed <- weather", shares={"operator": ["speed", "weather"]})
    operator |= {"shares": {"maker": ["speed", "weather"]}, "queryable": "incident"}
    assert estimate([maker, operator], **query).status == "identified"


def test_a_hedge_names_its_party_and_no_private_variable():
    first = party("a", "X -> P -> S; X <-> P")
    answer = estimate(chain(a=first)[::-1], **QUERY)
    assert answer.status == "not-identifiable"
    assert answer.reason.startswith('at party "a", the effect of "X" on private variables')


def test_a_table_past_the_limit_is_refused_before_it_is_made():
    causes = [f"secret{n}" for n in range(40)]
    last = {
        "diagram": f"{{T {' '.join(causes)}}} -> Y",
        "data": dict.fromkeys([*causes, "T", "Y"], (0, 1)),
    }
    with pytest.raises(InputError, match='party "c" would need a table of "T", "Y" and private'):
        estimate(chain(c=last), **QUERY)

    names = [f"V{n}" for n in range(14)]
    wide = {"name": "a", "diagram": " ".join(names), "data": dict.fromkeys(names, (0, 1))}
    with pytest.raises(InputError, match="limit of 10,000 cells"):
        estimate(wide, outcome=names)
