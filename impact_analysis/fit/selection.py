"""Choosing the forgetting and the weights, from the training rows alone.

Neighbouring rows of a recording are alike, so a random split would flatter every model. Each
state's rows are cut into five consecutive folds, and each fold's evidence comes from models that
did not see it. A recording has few independent stretches, and the best score among many settings
is mostly luck. So the defaults, equal weights and forgetting 0.2, give way only to a setting that
beats them consistently: by a one-sided paired t-test at 5% over ten stretches of time.
It must do so in accuracy and in balanced accuracy, since either can be bought with the other.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.optimize import minimize
from scipy.special import stdtrit

from fusion_core.arrays import Bools, Floats, Ints
from fusion_core.models import Model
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
    evidence = _HeldOutEvidence(training)
    labelled = np.flatnonzero(training.states != UNKNOWN)
    states, agents = training.states[labelled], len(training.sensors)
    weights = np.full(agents, 1 / agents)

    pooled = reduce(np.add, evidence) / agents
    candidates = _FORGETTINGS if forgetting is None else (forgetting,)
    by_forgetting = {d: decide(accumulate(pooled, d))[labelled] == states for d in candidates}
    if forgetting is None:
        usual, worth = by_forgetting[DEFAULT_FORGETTING], _worth(states)
        better = [d for d in candidates if _consistently_better(by_forgetting[d], usual, states)]
        forgetting = max(better, key=lambda d: by_forgetting[d] @ worth, default=DEFAULT_FORGETTING)
    right = by_forgetting[forgetting]

    step = -(-len(labelled) * agents * len(training.hypotheses) // _MOST_ENTRIES)
    sampled = states[::step]
    if agents > 1 and len(sampled) >= _STRETCHES:
        beliefs = np.stack([accumulate(each, forgetting)[labelled[::step]] for each in evidence], 1)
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


class _HeldOutEvidence:
    """Each agent's in turn, (rows, hypotheses). Making it again is cheaper than keeping it all."""

    def __init__(self, training: Training) -> None:
        self._training, states = training, training.states
        hypotheses, folds = len(training.hypotheses), _folds(states)
        self._rows = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
        self._models: list[list[Model]] = [[] for _ in training.sensors]
        for fold in range(len(self._rows)):
            learn = np.flatnonzero((folds != fold) & (states != UNKNOWN))
            known = states[learn]
            for models, sensor in zip(self._models, training.sensors, strict=True):
                seen = sensor.observations.take(learn, axis=0)
                models.append(estimate(sensor.template, seen, known, hypotheses))

    def __iter__(self) -> Iterator[Floats]:
        for models, sensor in zip(self._models, self._training.sensors, strict=True):
            evidence = np.empty((len(self._training.hypotheses), len(sensor.observations)))
            for model, rows in zip(models, self._rows, strict=True):
                held_out = model.evidence(sensor.observations.take(rows, axis=0))
                for whole, part in zip(evidence, held_out.T, strict=True):
                    whole[rows] = part
            yield evidence.T


def _folds(states: Ints) -> Ints:
    """Each row's. A row without a label goes with the labelled row before it."""
    folds = np.zeros(len(states), np.int64)
    for state in range(states.max() + 1):
        rows = np.flatnonzero(states == state)
        folds[rows] = np.arange(len(rows)) * _FOLDS // len(rows)
    return folds.take(np.maximum.accumulate(np.arange(len(states)) * (states != UNKNOWN)))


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
    scaled = beliefs.transpose(1, 2, 0).copy()  # with the rows innermost, NumPy's loops are long
    scale = np.maximum(np.ptp(scaled, axis=1).mean(axis=1), 1e-9)
    scaled /= scale[:, None, None]

    def loss(weights: Floats) -> tuple[float, Floats]:
        fused = normalise(np.einsum("k,khn->hn", weights, scaled).T).T
        surprise = np.exp(fused)
        surprise[states, rows] -= 1
        gradient = np.einsum("hn,khn->k", surprise * worth, scaled)
        return -float((fused[states, rows] * worth).sum()), gradient

    agents = beliefs.shape[1]
    start = np.full(agents, 1 / agents)
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(0, None)] * agents).x
    weights = np.where(scale > 1e-9, found / scale, 0.0)
    weights = np.maximum(weights / (weights.sum() or 1), _LEAST_WEIGHT / agents)
    return np.asarray(weights / weights.sum())
