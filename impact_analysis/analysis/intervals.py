"""95% intervals and p-values, from the jackknife replicates that `Batches` gives.

For a plain mean, the jackknife over batches is Student's t on the batch means.
"""

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from fusion_core.arrays import Floats, Ints
from impact_analysis.analysis.batches import BATCHES
from impact_analysis.theory.impact import Impact

T95 = float(stdtrit(BATCHES - 1, 0.975))


def standard_error(replicates: Floats) -> Floats:
    error: Floats = np.sqrt(BATCHES - 1) * replicates[1:].std(axis=0)
    return error


def widened(replicates: Floats, time_constant: Floats | float, rounds: Floats) -> Floats:
    """Replicates (1 + BATCHES, columns, size) spread out to allow for correlated batches.

    When correlation fades as exp(−lag/τ), a mean of L rounds has variance σ² (1 − τ/L) / L, and
    neighbouring batches resemble each other. Both make batch means understate the error.
    """
    ratio = np.minimum(time_constant / np.maximum(rounds, 1), 0.05)
    factor = np.sqrt((1 - ratio) / (1 - (BATCHES + 1) * ratio))[:, None]
    return np.asarray(replicates[0] + factor * (replicates - replicates[0]))


def p_value(
    replicates: Floats, expected: Floats, least_error: Floats, *, tolerance: float, blur: float = 1
) -> Floats:
    """The chance of a difference so large, by the batches or by the model: whichever is kinder.

    It is 1 where there are too few batches to say. `blur` multiplies the error, for an expected
    value that is itself an estimate.
    """
    difference = np.maximum(np.abs(replicates[0] - expected) - tolerance, 0) / blur
    by_batches = stdtr(BATCHES - 1, -difference / (standard_error(replicates) + 1e-150))
    by_model = ndtr(-difference / (least_error + 1e-150))
    return np.asarray(np.nan_to_num(2 * np.maximum(by_batches, by_model), nan=1.0))


def impact_interval(
    replicates: Floats, states: Ints, weights: Floats
) -> tuple[Impact, Floats, Floats]:
    """The impact of mean log-ratios, and its bounds. The arguments are as for `Impact.of`.

    Impact is far from linear, so the interval is found among the log-ratios, along the direction
    in which their errors move the impact, and its two ends are mapped. With one log-ratio, these
    are the ends of its own interval.
    """
    replicates = np.where((weights != 0)[..., None], replicates, 0.0)
    bounded = np.asarray(np.isfinite(replicates[1:]).all(axis=(0, 1, 3)))
    mean = replicates[0]
    others = np.where(bounded[:, None], replicates[1:], mean)
    varied = Impact.of(others, states, weights)
    one_sign = (varied.sign == varied.sign[0]).all(axis=0) & (varied.sign[0] != 0)
    scale = np.where(one_sign, varied.log_size, varied.value)
    direction = scale - scale.mean(axis=0)
    direction /= np.maximum(np.sqrt((direction**2).sum(axis=0)), 1e-150)
    step = np.einsum("bc,btch->tch", direction, others - others.mean(axis=0))
    step *= T95 * np.sqrt((BATCHES - 1) / BATCHES)
    impact = Impact.of(mean, states, weights)
    ends = [impact.value, *Impact.of(np.array([mean - step, mean + step]), states, weights).value]
    low, high = np.where(bounded, [np.min(ends, axis=0), np.max(ends, axis=0)], np.nan)
    return impact, low, high
