import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fusion_core.pooling.geometric import pool
from fusion_core.rules import UNKNOWN, Pin, PinMask, adapt, decide, normalise, uniform

BELIEFS = arrays(float, (4, 3), elements=st.floats(-1e6, 0))
HEARD = arrays(bool, 4)
WEIGHTS = np.array([0.4, 0.3, 0.2, 0.1])


def test_adapt_is_bayes_rule():
    belief = adapt(np.log([0.5, 0.25, 0.25]), np.log([0.1, 0.2, 0.4]), 0.0)
    np.testing.assert_allclose(np.exp(normalise(belief)), [0.25, 0.25, 0.5])


def test_forgetting_raises_the_prior_to_a_power():
    belief = adapt(np.log([0.9, 0.1]), np.zeros(2), 0.5)
    np.testing.assert_allclose(np.exp(normalise(belief)), [0.75, 0.25])


def test_the_server_fills_in_an_absent_agent_with_its_own_prior():
    beliefs = np.log([[0.8, 0.2], [0.999, 0.001]])
    fused = pool(np.log([0.1, 0.9]), beliefs, np.array([True, False]), np.full(2, 0.5), 0.0)
    np.testing.assert_allclose(np.exp(normalise(fused)), [0.4, 0.6])  # √(4 · 1/9) = 2/3


@given(BELIEFS, HEARD, st.floats(0, 1))
def test_a_fused_belief_is_finite_and_sums_to_one(beliefs, heard, forgetting):
    fused = pool(uniform(3), beliefs, heard, WEIGHTS, forgetting)
    assert np.isfinite(fused).all()
    np.testing.assert_allclose(np.exp(normalise(fused)).sum(), 1)


@given(BELIEFS, HEARD, st.permutations(range(3)))
def test_the_order_of_hypotheses_does_not_matter(beliefs, heard, order):
    fused = pool(beliefs[0], beliefs, heard, WEIGHTS, 0.1)
    shuffled = pool(beliefs[0, order], beliefs[:, order], heard, WEIGHTS, 0.1)
    np.testing.assert_allclose(shuffled, fused[order], atol=1e-9)


@given(arrays(float, (5, 4, 3), elements=st.floats(-50, 0)), arrays(bool, (5, 4)))
def test_a_block_of_rounds_gives_the_same_bits_as_one_at_a_time(beliefs, heard):
    singly = [pool(b[0], b, h, WEIGHTS, 0.2) for b, h in zip(beliefs, heard, strict=True)]
    np.testing.assert_array_equal(pool(beliefs[:, 0], beliefs, heard, WEIGHTS, 0.2), singly)


def test_a_silent_pinned_agent_is_heard_only_if_it_idles_at_uniform():
    mask = PinMask.of([Pin(0, (-1.0, -2.0)), Pin(1, (-1.0, -2.0), "uniform")], 3, 2)
    beliefs, heard = mask.apply(np.full((3, 2), -7.0), np.array([False, False, True]))
    assert heard.tolist() == [False, True, True]
    assert beliefs[1:].tolist() == [[0, 0], [-7, -7]]


def test_a_tie_is_no_decision():
    beliefs = np.array([[-1.0, -2, -3], [-2, -1, -1 - 1e-13], [-3, -2, -1]])
    assert decide(beliefs).tolist() == [0, UNKNOWN, 2]
