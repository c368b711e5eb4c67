"""The job of the paper's Fig. 3a: `simulate` beside plain NumPy and beside the draws alone.

`simulate` uses every core, draws once for all three protocols, and has a quicker generator than
NumPy's default. Plain NumPy does none of that, so further rows take those gains away.
"""

from functools import partial

import numpy as np

import fleetfuse
from benchmarks.harness import compare, medians, timed

TRIALS, ROUNDS = 10_000, 500
PROTOCOLS = ["synchronous", "asymmetric", "symmetric"]
WEIGHTS = np.repeat([0.125, 0.075, 0.05], 4)
PARTICIPATION = np.repeat([0.8, 0.6, 0.4, 0.2], 3)
MEANS = np.tile([0.5, 1.0], 6)


def plain_numpy(*, shared=False):
    """Vectorised over trials and agents, on one log-ratio, with the likelihood worked by hand."""
    random = np.random.Generator(np.random.SFC64(1)) if shared else np.random.default_rng(1)
    paths = []
    for protocols in [PROTOCOLS] if shared else [[each] for each in PROTOCOLS]:
        runs = {protocol: (np.zeros((TRIALS, 1)),) * 2 for protocol in protocols}
        path = np.empty((len(protocols), ROUNDS))
        for number in range(ROUNDS):
            evidence = MEANS**2 / 2 - MEANS * random.standard_normal((TRIALS, 12))
            spoke = protocols == ["synchronous"] or random.random((TRIALS, 12)) < PARTICIPATION
            for row, protocol in enumerate(protocols):
                runs[protocol] = step(protocol, *runs[protocol], evidence, spoke)
                path[row, number] = runs[protocol][0].mean()
        paths += list(path)
    return np.mean(paths, axis=1, where=np.arange(ROUNDS) >= ROUNDS // 2)


def step(protocol, fused, priors, evidence, spoke):
    beliefs = priors + evidence
    beliefs[:, 0] = 0
    said = beliefs if protocol == "synchronous" else np.where(spoke, beliefs, fused)
    fused = (said @ WEIGHTS)[:, None]
    return fused, np.where(spoke, fused, beliefs) if protocol == "symmetric" else fused


def ours(workers=None):
    results = fleetfuse.simulate("paper", trials=TRIALS, rounds=ROUNDS, workers=workers)
    return [result.log_ratio["H1"].measured for result in results.values()]


def draws_alone():
    """As `simulate` makes them: the least that one thread could take."""
    random = np.random.Generator(np.random.SFC64(1))
    for _ in range(ROUNDS):
        random.standard_normal((TRIALS, 12))
        random.bit_generator.random_raw(TRIALS * 12 // 2)


def main(_folder):
    for shared in (False, True):
        np.testing.assert_allclose(ours(), plain_numpy(shared=shared), atol=0.02)
    jobs = {
        "fleetfuse": ours,
        "fleetfuse, one thread": partial(ours, workers=1),
        "plain NumPy": plain_numpy,
        "plain NumPy, with shared draws": partial(plain_numpy, shared=True),
        "the draws alone, one thread": draws_alone,
    }
    compare("Monte Carlo, Fig. 3a", "s", medians({name: timed(job) for name, job in jobs.items()}))
