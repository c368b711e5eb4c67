"""95% intervals and p-values, from the jackknife replicates that `Batches` gives.

For a plain mean, the jackknife over batches is Student's t on the batch means.
"""

import numpy as np
from scipy.special import expit, ndtr, stdtr, stdtrit

from fusion_core.arrays import Floats, Ints
from impact_analysis.analysis.batches import BATCHES, Batches
from impact_analysis.analysis.settling import rounds_to_judge
from impact_analysis.theory.impact import Impact

_T95 = float(stdtrit(BATCHES - 1, 0.975))


def standard_error(replicates: Floats) -> Floats:
    error: Floats = np.sqrt(BATCHES - 1) * replicates[1:].std(axis=0)
    return error


def judged(batches: Batches, time_constant: Floats | float, *, correlated: bool = True) -> Floats:
    """The replicates of settled rounds. Too few still give a mean, though no interval."""
    replicates = _widened(batches.replicates(), time_constant * correlated, batches.weight)
    replicates[1:, batches.weight < rounds_to_judge(time_constant)] = np.nan
    return replicates


def _widened(replicates: Floats, time_constant: Floats | float, rounds: Floats) -> Floats:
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

    Impact is far from linear in the log-ratios, so the interval is found for its logit and mapped
    back. With one log-ratio, that maps the two ends of the log-ratio's own interval. A difference
    from a baseline may have either sign, and where the sign is in doubt the interval spans 0.
    """
    bounded = np.isfinite(np.where((weights != 0)[..., None], replicates, 0)).all(axis=(0, 1, 3))
    impacts = Impact.of(np.nan_to_num(replicates), states, weights)
    log_size = impacts.log_size.clip(-1e100, -1e-300)
    ends = impacts.sign[0] * expit(bounds(log_size - np.log(-np.expm1(log_size))))
    plain = bounds(impacts.value)
    in_doubt = (weights < 0).any(axis=0) & (np.sign(plain[0]) != np.sign(plain[1]))
    mixed = (impacts.sign != impacts.sign[0]).any(axis=0)
    candidates = np.concatenate(
        [np.where(mixed, plain, ends), np.where(in_doubt | mixed, plain, ends)]
    )
    low, high = np.where(bounded, [candidates.min(axis=0), candidates.max(axis=0)], np.nan)
    return Impact(impacts.log_size[0], impacts.sign[0]), low, high


def bounds(replicates: Floats) -> Floats:
    """The two ends of the 95% interval."""
    reach = _T95 * standard_error(replicates)
    return np.array([replicates[0] - reach, replicates[0] + reach])
