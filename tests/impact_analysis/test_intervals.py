import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from impact_analysis.analysis.batches import Batches
from impact_analysis.analysis.intervals import bounds, impact_interval

VALUES = np.random.default_rng(0).normal(2.0, 3.0, size=800)
EXPECTED = stats.ttest_1samp(VALUES.reshape(10, -1).mean(axis=1), 0).confidence_interval()


def batches_of(parts):
    batches = Batches(1, 2)
    for part in parts:
        batches.add(np.outer(part, [0, 1])[:, None], np.ones((len(part), 1)))
    return batches


@given(st.sets(st.integers(1, 799), max_size=6))
def test_the_interval_is_students_t_on_ten_batch_means_however_the_stream_is_cut(cuts):
    replicates = batches_of(np.split(VALUES, sorted(cuts))).replicates()
    np.testing.assert_allclose(bounds(replicates)[:, 0, 1], EXPECTED)


def test_with_two_hypotheses_the_impacts_interval_is_the_log_ratios_mapped():
    replicates = batches_of([VALUES]).replicates()[:, None]
    impact, low, high = impact_interval(replicates, np.array([0]), np.ones((1, 1)))
    expected = special.expit([-VALUES.mean(), -EXPECTED.high, -EXPECTED.low])
    assert [impact.value[0], low[0], high[0]] == pytest.approx(expected)


def test_too_few_rounds_give_a_mean_and_no_interval():
    replicates = batches_of([VALUES[:12]]).replicates()
    assert replicates[0, 0, 1] == pytest.approx(VALUES[:12].mean())
    assert np.isnan(bounds(replicates)).all()
