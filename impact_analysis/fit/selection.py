"""Choosing the forgetting and the weights, from the training rows alone.

Neighbouring rows of a recording are alike, so a random split would flatter every model. Each
state's rows are cut into five consecutive folds, and each fold's evidence comes from models that
did not see it. A recording has few independent stretches, and the best score among many settings
is mostly luck. So the defaults, equal weights and forgetting 0.2, give way only to a setting that
beats them consistently: by a one-sided paired t-test at 5% over ten stretches of time.
It must do so in accuracy and in balanced accuracy, since either can be bought with the other.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import stdtrit

from fusion_core.arrays import Bools, Floats, Ints
from fusion_core.rules import UNKNOWN, decide, normalise
from fusion_core.scenario.reader import DEFAULT_FORGETTING
from impact_analysis.fit.estimators import estimate
from impact_analysis.fit.training import Training
from impact_analysis.recurrence import accumulate

_FORGETTINGS = (0.005, 0.01, 0.02, 0.05, 0.1, DEFAULT_FORGETTING, 0.35, 0.5, 0.75, 1.0)
_FOLDS = 5
_STRETCHES = 10
_LEAST_WEIGHT = 0.01  # of an equal share, so that every agent stays in the fleet
_MOST_ENTRIES = 500_000  # rows × agents × hypotheses that the weights are fitted to


@dataclass(frozen=True)
class Selection:
    forgetting: float
    weights: Floats
    accuracy: float
    """Of the held-out decisions under this setting."""
    balanced_accuracy: float


def select(training: Training, forgetting: float | None) -> Selection:
    """A given `forgetting` is kept."""
    evidence = _held_out_evidence(training)
    labelled = np.flatnonzero(training.states != UNKNOWN)
    states = training.states[labelled]
    weights = np.full(evidence.shape[1], 1 / evidence.shape[1])

    pooled = weights @ evidence
    candidates = _FORGETTINGS if forgetting is None else (forgetting,)
    by_forgetting = {d: decide(accumulate(pooled, d)[labelled]) == states for d in candidates}
    if forgetting is None:
        usual, worth = by_forgetting[DEFAULT_FORGETTING], _worth(states)
        better = [d for d in candidates if _consistently_better(by_forgetting[d], usual, states)]
        forgetting = max(better, key=lambda d: by_forgetting[d] @ worth, default=DEFAULT_FORGETTING)
    right = by_forgetting[forgetting]

    step = -(-len(labelled) * evidence[0].size // _MOST_ENTRIES)
    beliefs, sampled = accumulate(evidence, forgetting)[labelled[::step]], states[::step]
    if len(weights) > 1 and len(sampled) >= _STRETCHES:
        weighted = np.zeros(len(sampled), bool)
        for fold in np.array_split(np.arange(len(sampled)), _FOLDS):
            trial = _best_weights(np.delete(beliefs, fold, axis=0), np.delete(sampled, fold))
            weighted[fold] = decide(trial @ beliefs[fold]) == sampled[fold]
        if _consistently_better(weighted, right[::step], sampled):
            weights, right, states = _best_weights(beliefs, sampled), weighted, sampled
    return Selection(forgetting, weights, float(right.mean()), float(right @ _worth(states)))


def _worth(states: Ints) -> Floats:
    """Each row's part in the balanced accuracy."""
    counts = np.bincount(states)
    return np.asarray(1 / (counts[states] * np.count_nonzero(counts)))


def _held_out_evidence(training: Training) -> Floats:
    """(rows, agents, hypotheses). A row without a label goes with the labelled row before it."""
    states, hypotheses = training.states, len(training.hypotheses)
    folds = np.zeros(len(states), np.int64)
    for state in range(hypotheses):
        rows = np.flatnonzero(states == state)
        folds[rows] = np.arange(len(rows)) * _FOLDS // len(rows)
    folds = folds[np.maximum.accumulate(np.arange(len(states)) * (states != UNKNOWN))]
    evidence = np.empty((len(states), len(training.sensors), hypotheses))
    for fold in np.unique(folds):
        held_out = folds == fold
        learn = ~held_out & (states != UNKNOWN)
        for k, sensor in enumerate(training.sensors):
            model = estimate(sensor.template, sensor.observations[learn], states[learn], hypotheses)
            evidence[held_out, k] = model.evidence(sensor.observations[held_out])
    return evidence


def _consistently_better(right: Bools, rival: Bools, states: Ints) -> bool:
    if len(right) < _STRETCHES:
        return False
    change = right * 1.0 - rival
    stretches = np.array_split(np.stack([change, change * _worth(states)]), _STRETCHES, axis=1)
    gains = np.array([stretch.sum(axis=1) for stretch in stretches])
    error = gains.std(axis=0, ddof=1) / np.sqrt(_STRETCHES)
    return bool((gains.mean(axis=0) > stdtrit(_STRETCHES - 1, 0.95) * error).all())


def _best_weights(beliefs: Floats, states: Ints) -> Floats:
    """The weights under which the pooled belief gives the labels the highest likelihood.

    The problem is convex. Their sum is left free in the search, since it changes no decision.
    """
    rows, worth = np.arange(len(states)), _worth(states)
    scale = np.maximum(np.ptp(beliefs, axis=2).mean(axis=0), 1e-9)
    scaled = beliefs / scale[:, None]

    def loss(weights: Floats) -> tuple[float, Floats]:
        fused = normalise(weights @ scaled)
        surprise = np.exp(fused)
        surprise[rows, states] -= 1
        gradient = np.einsum("nh,nkh->k", surprise * worth[:, None], scaled)
        return -float(fused[rows, states] @ worth), gradient

    agents = beliefs.shape[1]
    start = np.full(agents, 1 / agents)
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(0, None)] * agents).x
    weights = np.where(scale > 1e-9, found / scale, 0.0)
    weights = np.maximum(weights / (weights.sum() or 1), _LEAST_WEIGHT / agents)
    return np.asarray(weights / weights.sum())
