import itertools
import math
import sys
import threading
import time

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.stats import norm, poisson

from edge_agent import readings
from edge_agent.sensed import Sensed
from edge_agent.sensors import Reader
from fusion_core.errors import InputError
from fusion_core.messages import Welcome
from fusion_core.models import Scores
from tests.support.field import Field
from tests.support.fleets import gaussian, trio
from tests.support.services import until

WELCOME = Welcome(1, 1, "asymmetric", ("x", "y", "z"), 0.0, period=1.0)
BY_SCORES = readings.by_scores(Scores())


def by_scenario(**agent):
    scenario = trio(agents=[{"name": "a"} | agent])
    [own] = scenario.agents
    return readings.by_scenario(own, own.model, scenario.hypotheses)


OWN = readings.by_own_model(lambda r: {k: math.log(r[k]) for k in r} if isinstance(r, dict) else r)
SCALAR = by_scenario(model=gaussian(0, 1, 2))
VECTOR = by_scenario(model=gaussian([0, 0], [1, 0], [1, 2]), columns=["speed", "gap"])
COUNTS = by_scenario(model={"kind": "poisson", "rate": [2, 4, 3]})
WEATHER = by_scenario(
    model={
        "kind": "categorical",
        "categories": ["dry", "wet"],
        "probabilities": [[0.7, 0.3], [0.5, 0.5], [0.2, 0.8]],
    }
)


def joined(weigh):
    feed = Sensed("a", weigh)
    feed.join(WELCOME)
    return feed


@pytest.mark.parametrize(
    ("weigh", "reading", "likelihoods"),
    [
        (
            BY_SCORES,
            {"time": 1.8e9, "frame": "a.jpg", "Z": 0.1, "x": 0.7, "y": np.float32(0.25)},
            [0.7, 0.25, 0.1],
        ),
        (BY_SCORES, {"x": 1, "y": 0, "z": 0}, [1, math.exp(-30), math.exp(-30)]),
        (readings.by_scores(Scores(input="logits")), {"x": 2, "y": 0, "z": -1}, np.exp([2, 0, -1])),
        (
            readings.by_own_model(lambda t: {"y": -t, "x": 0, "z": -math.inf}),
            3,
            np.exp([0, -3, -30]),
        ),
        (SCALAR, 0.4, norm.pdf(0.4, [0, 1, 2])),
        (SCALAR, {"x": 0.5, "y": 0.3, "z": 0.2}, [0.5, 0.3, 0.2]),
        (VECTOR, np.array([1, 1.5]), norm.pdf(1, [0, 1, 1]) * norm.pdf(1.5, [0, 0, 2])),
        (
            VECTOR,
            {"time": 9, "Gap": 1.5, "speed": 1},
            norm.pdf(1, [0, 1, 1]) * norm.pdf(1.5, [0, 0, 2]),
        ),
        (COUNTS, 5, poisson.pmf(5, [2, 4, 3])),
        (WEATHER, "Wet", [0.3, 0.5, 0.8]),
        (
            by_scenario(model={"kind": "scores", "prior": [0.5, 0.25, 0.25]}),
            [0.2, 0.2, 0.6],
            [1, 2, 6],
        ),
    ],
)
def test_a_reading_becomes_evidence_in_the_fleets_order(weigh, reading, likelihoods):
    feed = joined(weigh)
    feed.offer(reading)
    np.testing.assert_allclose(
        feed.observe(1), np.log(likelihoods / np.max(likelihoods)), atol=1e-12
    )


@pytest.mark.parametrize(
    ("weigh", "reading", "words"),
    [
        (BY_SCORES, [0.2, 0.3, 0.5], "expected scores by name"),
        (BY_SCORES, {"x": 0.5, "y": 0.5}, "but the fleet's hypotheses are"),
        (BY_SCORES, {"x": 70, "y": 20, "z": 10}, "70 is not a probability"),
        (BY_SCORES, {"x": math.nan, "y": 0, "z": 0}, "not a finite number"),
        (BY_SCORES, {"x": None, "y": 0, "z": 0}, "null is not a finite number"),
        (BY_SCORES, 47.5, "to weigh a measurement, give a model"),
        (OWN, [0, 1, 2], "the model must return a log-likelihood"),
        (SCALAR, "0,4", '"0,4" is not a finite number'),
        (SCALAR, 10**400, "not a finite number"),
        (VECTOR, 1.0, "reads 2 at a time, not 1"),
        (VECTOR, {"speed": 1}, 'expected the keys "speed", "gap"'),
        (COUNTS, 2.5, "2.5 is not a count"),
        (WEATHER, "damp", '"damp" is not one of the categories'),
    ],
)
def test_a_bad_reading_is_named_and_does_not_displace_a_good_one(weigh, reading, words):
    feed = joined(weigh)
    feed.offer({"x": 0.5, "y": 0.25, "z": 0.25})
    with pytest.raises(InputError, match=words):
        feed.offer(reading)
    np.testing.assert_allclose(feed.observe(1), np.log([1, 0.5, 0.5]))


def test_the_newest_reading_is_used_once_and_without_one_the_agent_is_absent():
    field, feed = Field(trio(agents=[{"name": "a"}])), Sensed("a", BY_SCORES)
    field.start_server()
    agent = field.start_agent("a", feed)
    while not field.records:
        field.run(0.05)
    field.run(0.7)  # late in round 2
    feed.offer({"x": 0.1, "y": 0.1, "z": 0.8})
    feed.offer({"x": 0.5, "y": 0.3, "z": 0.2})
    assert agent.tick(field.now) == []
    field.run(2.4)  # early in round 5
    feed.offer({"x": 0.2, "y": 0.4, "z": 0.4})
    for uplink in agent.tick(field.now):
        field.send(uplink)
    field.run(2)
    assert field.speakers() == [[], [], [0], [], [0], []]
    fused = np.exp(np.frombuffer(field.records[-1].fused))
    np.testing.assert_allclose(fused, np.array([0.1, 0.12, 0.08]) / 0.3)


GOOD = {"x": 0.5, "y": 0.25, "z": 0.25}


def test_a_stale_reading_is_not_taken_for_a_live_one(monkeypatch, caplog):
    feed, now = joined(BY_SCORES), time.monotonic()
    for age, taken in [(9, True), (11, False)]:
        monkeypatch.setattr(time, "monotonic", lambda: now)
        feed.offer(GOOD)
        monkeypatch.setattr(time, "monotonic", lambda age=age: now + age)
        assert (feed.observe(1) is not None) == taken
    assert "skipped a reading: it is 11.0 s old" in caplog.text


def test_a_sensor_that_gives_nothing_is_reported_ever_more_seldom(monkeypatch, caplog):
    feed = joined(BY_SCORES)
    for second in range(1000, 1100):  # the wait before the first round does not count
        monkeypatch.setattr(time, "monotonic", lambda second=second: second)
        if second == 1030:
            feed.offer(GOOD)
        feed.observe(second)
    assert caplog.messages == [
        f"no reading has come for {seconds} s, so the agent is absent" for seconds in (11, 21, 41)
    ]


def test_a_factory_that_returns_one_reading_is_not_taken_for_a_stream_of_its_keys(monkeypatch):
    monkeypatch.setattr("edge_agent.sensors._REOPEN_SECONDS", 0)
    made = iter([GOOD, []])  # the second ends the reader
    reader = Reader(feed := joined(BY_SCORES))
    reader.start(lambda: next(made))
    until(lambda: feed.exhausted, "the reader to end")
    assert "returned a value of type dict" in reader.trouble


def test_a_sensor_that_keeps_failing_alike_is_reported_once_and_a_new_fault_at_once(
    monkeypatch, caplog
):
    monkeypatch.setattr("edge_agent.sensors._REOPEN_SECONDS", 0)
    faults = ["unplugged"] * 9 + ["overheated"]

    def sensor():
        if faults:
            raise InputError(faults.pop(0))
        return []

    Reader(feed := joined(BY_SCORES)).start(sensor)
    until(lambda: feed.exhausted, "the reader to end")
    assert [message.split()[-1] for message in caplog.messages] == ["unplugged", "overheated"]


def test_before_the_welcome_a_bad_reading_does_not_displace_a_good_one_either(caplog):
    feed = Sensed("a", BY_SCORES)
    feed.offer(GOOD)
    feed.offer({"cat": 1})
    feed.join(WELCOME)
    np.testing.assert_allclose(feed.observe(1), np.log([1, 0.5, 0.5]))
    assert feed.observe(2) is None
    assert 'the scores are for "cat"' in caplog.text


def test_a_sensor_that_is_too_slow_for_its_round_is_read_a_round_ahead():
    feed, reads = Sensed("a", BY_SCORES), threading.Semaphore(0)
    feed.join(replace(WELCOME, period=0.01))
    Reader(feed).start(lambda: lambda: (time.sleep(0.02), reads.release(), GOOD)[-1])
    assert feed.observe(1) is None
    for number in range(2, 6):
        assert reads.acquire(timeout=30)
        until(lambda: feed.ahead and not feed.wanted.is_set(), "the reading")
        assert feed.observe(number) is not None


def test_a_classifier_for_another_fleet_ends_the_feed_and_a_model_that_exits_does_not():
    wrong, quitting = joined(BY_SCORES), joined(readings.by_own_model(lambda r: r or sys.exit(3)))
    Reader(wrong).start(lambda: itertools.chain([{"cat": 1}] * 20, iter(threading.Event().wait, 0)))
    Reader(quitting).start(lambda: [0, {"x": 0, "y": -1, "z": -2}])
    until(lambda: wrong.exhausted, "the mismatch to tell")
    until(lambda: quitting.observe(1) is not None, "the reading after the exit")
