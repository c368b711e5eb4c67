import numpy as np
from scipy import stats

from tests.support import memory, textbook
from tests.support.fleets import gaussian, trio, trio_table


def draws(scenario):
    return textbook.draws(scenario, memory.emulate(scenario))


def test_no_draw_depends_on_protocol_pins_length_or_the_other_agents():
    likelihoods, speaks = draws(trio(rounds=300))
    others = trio_table()["agents"][:0:-1]
    changed = trio(rounds=200, protocol="symmetric", agents=others, interventions=[{"agent": "b"}])
    np.testing.assert_array_equal(draws(changed)[0], likelihoods[:200, :0:-1])
    np.testing.assert_array_equal(draws(changed)[1], speaks[:200, :0:-1])
    synchronous = draws(trio(rounds=300, protocol="synchronous"))
    np.testing.assert_array_equal(synchronous[0], likelihoods)
    assert synchronous[1].all()


def test_like_agents_draw_independently_at_their_stated_rate():
    group = {"name": "car", "count": 2, "participation": 0.3, "model": gaussian(0, 1, 2)}
    likelihoods, speaks = draws(trio(rounds=4000, agents=[group]))
    assert stats.binomtest(int(speaks.sum()), 8000, 0.3).pvalue > 1e-4
    series = [*speaks.T, *np.log(likelihoods[..., 0] / likelihoods[..., 1]).T]
    assert np.abs(np.corrcoef(series) - np.eye(4)).max() < 4 / np.sqrt(4000)


def test_an_agent_with_only_empty_cells_is_absent():
    scenario = trio(rounds=400, agents=[{"name": "a", "model": gaussian([0, 0], [1, 1], [2, 2])}])
    rows = np.full((400, 2), np.nan)
    rows[1], rows[299, 0] = 0.5, 0.5
    [source] = memory.from_arrays(scenario, [rows])
    assert [source.turn_after(n) for n in (0, 2, 300)] == [2, 300, None]
