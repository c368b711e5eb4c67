import numpy as np
import pytest

from fusion_core.errors import InputError
from fusion_core.scenario.reader import resolve
from impact_analysis.balance.document import table_of
from tests.support import memory
from tests.support.fleets import trio


def log_ratios(agent, **fault):
    """Of y against x, in each of 60 rounds."""
    scenario = trio(faults=[{"agent": agent, **fault}] if fault else [])
    source = memory.emulate(scenario)["abc".index(agent)]
    return np.array([np.diff(source.evidence(number)[:2])[0] for number in range(1, 61)])


def test_a_stuck_sensor_repeats_its_reading():
    np.testing.assert_allclose(log_ratios("a", kind="stuck", reading=2), 0.6 * 2 - 0.6**2 / 2)
    np.testing.assert_allclose(log_ratios("b", kind="stuck", reading=0), 2 - 4)
    np.testing.assert_allclose(log_ratios("c", kind="stuck", reading=1), np.log(0.5 / 0.3))


def test_a_biased_sensor_reads_too_high():
    np.testing.assert_allclose(log_ratios("a", kind="biased", offset=2) - log_ratios("a"), 1.2)


def test_an_inverted_sensor_can_come_and_go():
    keys = {"gain": 5, "first_round": 11, "last_round": 42, "on": 3, "off": 12}
    gains = np.ones(60)
    gains[[10, 11, 12, 25, 26, 27, 40, 41]] = -5
    np.testing.assert_allclose(log_ratios("b", kind="inverted", **keys), gains * log_ratios("b"))


def test_faults_survive_being_written_out():
    faults = [
        {"agent": ["a", "b"], "kind": "inverted", "gain": 2, "on": 3, "off": 4},
        {"agent": "c", "kind": "stuck", "reading": 1, "first_round": 7},
        {"agent": "a", "kind": "biased", "offset": -1},
    ]
    scenario = trio(faults=faults)
    assert resolve(table_of(scenario)) == scenario


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"kind": "broken"}, 'kind cannot be "broken"'),
        ({"kind": "stuck"}, 'needs the key "reading"'),
        ({"kind": "stuck", "reading": 1, "gain": 2}, "gain belongs to"),
        ({"kind": "stuck", "reading": [1, 2]}, "has 2 entries, but the model reads 1"),
        ({"kind": "stuck", "reading": "high"}, "expected a number"),
        ({"kind": "stuck", "reading": 1.5, "agent": "b"}, "expected a count"),
        ({"kind": "stuck", "reading": 2, "agent": "c"}, "categories"),
        ({"kind": "biased", "offset": 1, "agent": "c"}, "cannot have an offset"),
        ({"kind": "inverted", "gain": -5}, "above 0"),
        ({"kind": "inverted", "on": 5}, "both on and off"),
        ({"kind": "inverted", "agent": "d"}, '"d"'),
    ],
)
def test_a_bad_fault_is_refused_with_its_place(fault, message):
    with pytest.raises(InputError, match=f"fault 1: .*{message}"):
        trio(faults=[{"agent": "a"} | fault])
