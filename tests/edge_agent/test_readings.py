import math

import numpy as np
import pytest
from scipy.stats import norm, poisson

from edge_agent import readings
from edge_agent.sensed import Sensed
from fusion_core.errors import InputError
from fusion_core.messages import Welcome
from fusion_core.models import Scores
from tests.support.field import Field
from tests.support.fleets import gaussian, trio

WELCOME = Welcome(1, 1, "asymmetric", ("x", "y", "z"), 0.0, period=1.0)
BY_SCORES = readings.by_scores(Scores())


def by_scenario(**agent):
    scenario = trio(agents=[{"name": "a"} | agent])
    [own] = scenario.agents
    return readings.by_scenario(own, own.model, scenario.hypotheses)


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
        (BY_SCORES, {"Z": 0.1, "x": 0.7, "y": np.float32(0.25)}, [0.7, 0.25, 0.1]),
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
        (BY_SCORES, {"x": 0.5, "X": 0.1, "y": 0.2, "z": 0.2}, "but the fleet's hypotheses are"),
        (BY_SCORES, {"x": 70, "y": 20, "z": 10}, "70 is not a probability"),
        (BY_SCORES, {"x": math.nan, "y": 0, "z": 0}, "not a finite number"),
        (BY_SCORES, {"x": None, "y": 0, "z": 0}, "null is not a finite number"),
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
