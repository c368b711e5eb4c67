import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fusion_core.pooling import POOLS
from fusion_core.rules import normalise, uniform


def a_round(seed, agents=7, hypotheses=4):
    random = np.random.default_rng(seed)
    counts = random.integers(0, 4, agents) + np.eye(agents, dtype=int)[0]
    beliefs = random.dirichlet(np.ones(hypotheses), agents + 1)
    return beliefs[0], beliefs[1:], random.random(agents) < 0.6, counts


def pooled(rule, previous, beliefs, heard, counts, forgetting=0.0):
    logs = POOLS[rule](np.log(previous), np.log(beliefs), heard, counts / counts.sum(), forgetting)
    return np.exp(normalise(logs))


@given(st.integers(0, 10**6))
def test_arithmetic_is_the_weighted_mean_with_the_prior_for_the_absent(seed):
    previous, beliefs, heard, counts = a_round(seed)
    prior = previous**0.7 / (previous**0.7).sum()
    expected = np.average(np.where(heard[:, None], beliefs, prior), axis=0, weights=counts)
    np.testing.assert_allclose(
        pooled("arithmetic", previous, beliefs, heard, counts, 0.3), expected
    )


@given(st.integers(0, 10**6))
def test_a_weight_in_the_median_is_as_good_as_so_many_copies(seed):
    previous, beliefs, heard, counts = a_round(seed)
    copies = np.log(beliefs).repeat(counts * heard, axis=0)
    expected = np.exp(np.median(copies, axis=0)) if len(copies) else previous
    np.testing.assert_allclose(
        pooled("median", previous, beliefs, heard, counts), expected / expected.sum()
    )


@pytest.mark.parametrize("rule", POOLS)
def test_no_rule_depends_on_the_order_of_hypotheses_or_on_constants(rule):
    for seed in range(20):
        previous, beliefs, heard, counts = a_round(seed)
        order = np.random.default_rng(seed).permutation(4)
        scaled = beliefs[:, order] * np.arange(1, 8)[:, None]
        np.testing.assert_allclose(
            pooled(rule, 3 * previous[order], scaled, heard, counts, 0.1),
            pooled(rule, previous, beliefs, heard, counts, 0.1)[order],
        )


@pytest.mark.parametrize("rule", POOLS)
def test_beliefs_below_the_smallest_float_keep_their_size(rule):
    beliefs = np.tile([0.0, -5000.0], (3, 1))
    fused = POOLS[rule](uniform(2), beliefs, np.ones(3, bool), np.array([0.1, 0.2, 0.7]), 0.0)
    np.testing.assert_allclose(normalise(fused), [0, -5000], atol=1e-9)
