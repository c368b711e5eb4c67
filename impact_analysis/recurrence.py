"""Linear recurrences over rounds, solved by LAPACK in place of a Python loop.

Under geometric pooling the update rules are linear in log-beliefs up to a constant, so a block of
rounds is a triangular system. This is the only second form of the rules, and the tests hold it to
the first.
"""

import numpy as np

from fusion_core.arrays import Floats, Ints


def solve(feedback: Floats, drive: Floats) -> Floats:
    """Solve x[i] = drive[i] − Σ_g feedback[i − g, g] x[i − g], over the lags g ≥ 1.

    Shapes: feedback (steps, 1 + lags), whose first column is ignored; drive and x (series, steps).
    """
    from scipy.linalg.lapack import dtbtrs  # it would double the time of a small export

    solution, _ = dtbtrs(feedback.T, drive.T, uplo="L", diag="U", overwrite_b=True)
    return np.asarray(solution.T, float)


def summed(places: Ints, values: Floats, shape: tuple[int, int]) -> Floats:
    """A dense matrix from entries, of which several may fall on one of its flat places."""
    flat = np.bincount(places.ravel(), values.ravel(), minlength=shape[0] * shape[1])
    return flat.astype(float, copy=False).reshape(shape)


def accumulate(evidence: Floats, forgetting: float, start: Floats | float = 0.0) -> Floats:
    """What repeated `adapt` makes of evidence (rounds, ...), up to a constant in each round."""
    beta = 1 - forgetting
    drive = np.array(evidence, float, order="F")
    drive[0] += beta * start
    if not forgetting:
        return drive.cumsum(axis=0, out=drive)
    solved = solve(np.full((len(drive), 2), -beta), drive.T.reshape(-1, len(drive)))
    return solved.reshape(drive.T.shape).T


def powers(beta: float, gaps: Ints) -> Floats:
    """β to the power of each gap. Gaps are mostly short, so each power is worked out once."""
    longest = gaps.max()
    found = (beta ** np.arange(longest + 1)).take(gaps) if longest < gaps.size else beta**gaps
    return np.asarray(found, float)
