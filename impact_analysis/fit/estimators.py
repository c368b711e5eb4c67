"""Each kind of model's parameters, from labelled observations.

Parameters are rounded here, far below their statistical error, so that the scenario is readable
and describes exactly the model that was validated.
"""

import numpy as np
from msgspec.structs import replace

from fusion_core.arrays import Floats, Ints
from fusion_core.models import DEFAULT_CAP, Categorical, Gaussian, Model, Poisson, Scores

_VARIANCE_FLOOR = 0.01
"""As a share of the column's variance: a sensor may read the same all through one state."""

_PSEUDO_COUNT = 0.5  # Jeffreys' prior, so that what was never seen is not impossible


def estimate(template: Model, observations: Floats, states: Ints, hypotheses: int) -> Model:
    """Every row must have a state. A state without observations is taken to be like the rest."""
    match template:
        case Gaussian():
            return _gaussian(observations, states, hypotheses)
        case Categorical():
            values, states = _present(observations[:, 0], states)
            width = len(template.names)
            seen = np.bincount(states * width + values.astype(int), minlength=hypotheses * width)
            counts = seen.reshape(hypotheses, width) + _PSEUDO_COUNT
            rows = tuple(significant(row / row.sum()) for row in counts)
            return replace(template, probabilities=rows, cap=DEFAULT_CAP)
        case Poisson():
            count, mean, _ = _means(*_present(observations[:, 0], states), hypotheses)
            rate = mean + _PSEUDO_COUNT / np.where(count > 0, count, max(count.sum(), 1))
            return Poisson(significant(rate, digits=6), cap=DEFAULT_CAP)
        case Scores():
            # A calibrated classifier's mean output over its training rows is its prior.
            frequencies = np.bincount(states, minlength=hypotheses) + _PSEUDO_COUNT
            return replace(template, prior=significant(frequencies / frequencies.sum()))


def significant(values: Floats, digits: int = 4) -> tuple[float, ...]:
    return tuple(float(f"{value:.{digits}g}") for value in values)


def _gaussian(observations: Floats, states: Ints, hypotheses: int) -> Gaussian:
    means, stds = [], []
    for column in observations.T:
        values, of_values = _present(column, states)
        mean, std = np.full(hypotheses, values[0] if len(values) else 0.0), np.ones(hypotheses)
        if len(values) and np.ptp(values) > 1e-100:
            count, mean, overall = _means(values, of_values, hypotheses)
            deviations = values - mean.take(of_values)
            squares = np.bincount(of_values, np.square(deviations, out=deviations), hypotheses)
            spread = (squares.sum() + count @ (mean - overall) ** 2) / len(values)
            variance = np.where(count > 1, squares / np.maximum(count - 1, 1), spread)
            std = np.sqrt(np.maximum(variance, _VARIANCE_FLOOR * spread))
        decimals = 3 - int(np.floor(np.log10(std.min())))
        means.append([round(value, decimals) for value in mean.tolist()])
        stds.append(significant(std))
    if len(means) == 1:
        return Gaussian(tuple(means[0]), stds[0], cap=DEFAULT_CAP)
    return Gaussian(
        tuple(zip(*means, strict=True)), tuple(zip(*stds, strict=True)), cap=DEFAULT_CAP
    )


def _present(column: Floats, states: Ints) -> tuple[Floats, Ints]:
    empty = np.isnan(column)
    return (column[~empty], states[~empty]) if empty.any() else (column, states)


def _means(values: Floats, states: Ints, hypotheses: int) -> tuple[Ints, Floats, float]:
    """The count and the mean in each state, and the mean of all."""
    count = np.bincount(states, minlength=hypotheses)
    overall = values.sum() / max(len(values), 1)
    offsets = np.bincount(states, values - overall, hypotheses) / np.maximum(count, 1)
    return count, overall + offsets, overall
