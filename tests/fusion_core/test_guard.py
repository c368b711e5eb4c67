"""The guard on fleets side by side, each with another fault. The fleet's rules are written out."""

import numpy as np
import pytest

from fusion_core.guard import Guard
from fusion_core.rules import Aside

WEIGHTS = np.array([0.15, 0.1, 0.05, 0.2, 0.15, 0.15, 0.1, 0.1])
LIARS = slice(3)


def honest_evidence(states, means, fleets=1, seed=0):
    """(rounds, fleets, agents, hypotheses), for normal models with means (agents, hypotheses)."""
    noise = np.random.default_rng(seed).standard_normal((len(states), fleets, len(means), 1))
    return -((means.T[states][:, None, :, None] + noise - means) ** 2) / 2


def fuse(evidence, forgetting, pins=None, weights=WEIGHTS, *, guarded=True):
    """Fused beliefs and who is aside, by round. `pins` is NaN where an agent is not pinned."""
    fused, beta = np.zeros(evidence.shape[1::2]), 1 - forgetting
    guard, spoke = (
        Guard(np.zeros(evidence.shape[1:]), forgetting),
        np.ones(evidence.shape[1:3], int),
    )
    history, aside = [], []
    for row, own in enumerate(evidence):
        beliefs, heard = beta * fused[:, None] + own, spoke > 0
        if pins is not None:
            beliefs = np.where(np.isnan(pins[row]), beliefs, pins[row])
        if guarded:
            ruling = guard.review(fused, beliefs, heard, spoke, weights)
            fused, beliefs, heard = ruling.previous, ruling.beliefs, ruling.heard
        fused = weights @ np.where(heard[..., None], beliefs, beta * fused[:, None])
        fused = fused - fused.max(axis=-1, keepdims=True)
        history.append(fused)
        aside.append(guard.aside)
    return np.array(history), np.array(aside)


def attacked(rounds=400):
    """Evidence and pins of nine fleets, in each of which the first three agents lie."""
    means = np.array([[0, 0.8, 1.6], [0, 1.6, 0.8]] * 4)
    evidence = honest_evidence(np.zeros(rounds, int), means, fleets=9)
    pins = np.full(evidence.shape, np.nan)
    noise = np.random.default_rng(1).standard_normal(pins[:, 0, LIARS].shape)
    for fleet, (nats, spread) in enumerate([(0, 0), (3, 0), (1e4, 0), (1e90, 0), (3, 1), (3, 30)]):
        pins[:, fleet, LIARS] = np.array([0, nats, 0]) + spread * noise
    evidence[:, 6, LIARS] *= -1
    evidence[:, 7, LIARS] *= -5
    evidence[:, 8, LIARS] = [0, 0, 2]
    return evidence, pins


@pytest.mark.parametrize("forgetting", [0, 0.05])
def test_liars_are_set_aside_and_leave_no_trace(forgetting):
    evidence, pins = attacked()
    fused, aside = fuse(evidence, forgetting, pins)
    assert aside[200:, :, LIARS].all()
    assert not aside[:, :, 3:].any()
    rest = np.einsum(
        "t,k,tfkh->fh", (1 - forgetting) ** np.arange(400)[::-1], WEIGHTS[3:], evidence[:, :, 3:]
    )
    sound = [0, 1, 2, 4, 5, 6, 7, 8]  # beside 1e90, only the limit of a belief is left
    np.testing.assert_allclose(fused[-1, sound], (rest - rest[:, :1])[sound], atol=1e-6)
    assert (fused[200:].argmax(axis=-1) == 0).all()
    unguarded, _ = fuse(evidence, forgetting, pins, guarded=False)
    assert (unguarded[-1, [1, 2, 3, 7]].argmax(axis=-1) != 0).all()


def test_the_order_of_hypotheses_changes_nothing():
    evidence, pins = attacked(150)
    order = [2, 0, 1]
    fused, aside = fuse(evidence, 0.05, pins)
    turned, same = fuse(evidence[..., order], 0.05, pins[..., order])
    np.testing.assert_array_equal(same, aside)
    np.testing.assert_allclose(turned, fused[..., order], atol=1e-6)


def test_a_change_that_one_agent_alone_can_see_is_followed_as_without_the_guard():
    means = np.array([[0, 3, 0.0]] + [[0, 0.05, 1]] * 7)
    states = np.repeat([0, 1, 0], [400, 100, 100])
    evidence = honest_evidence(states, means, fleets=30)
    # In ten fleets that agent is a classifier that claims 99.8%, and errs one time in five.
    named = states[:, None] ^ (np.random.default_rng(1).random((600, 10)) < 1 / 5)
    evidence[:, 20:, 0] = np.log(np.where(np.eye(3)[named], 0.998, 0.001))
    fused, aside = fuse(evidence, 0.05)
    assert not aside.any()
    np.testing.assert_array_equal(fused, fuse(evidence, 0.05, guarded=False)[0])
    assert (fused[499].argmax(axis=-1) == 1).all()


def test_sensors_that_always_read_the_same_are_left_alone():
    evidence = np.tile([[0, -2.0], [0, -0.1], [0, 0], [0, -30]] * 2, (300, 1, 1, 1))
    assert not fuse(evidence, 0.2)[1].any()


@pytest.fixture(scope="module")
def aside_over_time():
    """Nine fleets whose liars recover in round 200, and eleven with one that comes and goes."""
    evidence, pins = attacked(800)
    pins[200:] = np.nan
    evidence[200:, 6:, LIARS] = evidence[200:, :3, LIARS]
    # Faint evidence, amplified, looks erratic. Contradiction alone would earn no longer term.
    faint = np.array([[0, 1.0, 1]] * 8)
    fitful, rounds = honest_evidence(np.zeros(800, int), faint, fleets=11), np.arange(800)
    fitful[:, 1:] = honest_evidence(np.zeros(800, int), 1.3 * faint, fleets=10)
    fitful[rounds % 50 < 10, 1:, 0] *= -5
    fitful[rounds % 400 < 100, 0, 0] *= -5
    unpinned = np.full(fitful.shape, np.nan)
    return fuse(np.hstack([evidence, fitful]), 0.05, np.hstack([pins, unpinned]))[1]


def test_an_agent_that_recovers_is_taken_back(aside_over_time):
    assert aside_over_time[199, :9, LIARS].all()
    assert not aside_over_time[599:, :9].any()


def test_a_liar_that_fails_again_stays_aside_for_longer(aside_over_time):
    assert aside_over_time[[99, 399, 499, 799], 9, 0].tolist() == [True, False, True, True]


def test_a_liar_that_comes_in_bursts_is_kept_aside_between_them(aside_over_time):
    assert aside_over_time[600:, 10:, 0].mean() >= 0.9
    assert not aside_over_time[:, 9:, 1:].any()


def test_half_the_weight_is_never_set_aside():
    evidence = honest_evidence(np.zeros(100, int), np.array([[0, 1.0]] * 8), fleets=8)
    pins = np.full(evidence.shape, np.nan)
    for fleet in range(8):
        pins[:, fleet, : fleet + 1] = [0, 1e4]
    weight = fuse(evidence, 0, pins, np.full(8, 1 / 8))[1].mean(axis=-1)
    assert weight.max(axis=0).tolist() == [1 / 8, 2 / 8, *[3 / 8] * 6]


def test_one_message_counts_for_30_nats_unless_more_was_earned():
    evidence = np.tile([[0, -1.0], [0, -50]] * 4, (100, 2, 1, 1))
    evidence[-1, 0, 0] = evidence[-1, 1, 1] = [-1e9, 0]
    fused, _ = fuse(evidence, 1)
    usual = WEIGHTS @ ([1, 50] * 4)
    expected = [usual - 0.15 * (1 + 30), usual - 0.1 * (50 + 4 * 50)]
    np.testing.assert_allclose(fused[-1, :, 0] - fused[-1, :, 1], expected, atol=0.2)


def test_a_new_guard_keeps_who_was_set_aside():
    known = (Aside(2, "deaf"),)
    guard, spoke = Guard(np.zeros((8, 2)), 0.1, known), np.ones(8, int)
    ruling = guard.review(np.zeros(2), np.zeros((8, 2)), spoke > 0, spoke, WEIGHTS)
    assert (guard.docket(), bool(ruling.rebuilt)) == (known, False)
    assert np.flatnonzero(~ruling.heard).tolist() == [2]
