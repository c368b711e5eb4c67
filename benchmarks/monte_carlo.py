"""The job of the paper's Fig. 3a: `simulate` beside plain NumPy and beside the draws alone."""

import numpy as np

import fleetfuse
from benchmarks.harness import compare, medians, timed

TRIALS, ROUNDS = 10_000, 500
WEIGHTS = np.repeat([0.125, 0.075, 0.05], 4)
PARTICIPATION = np.repeat([0.8, 0.6, 0.4, 0.2], 3)
MEANS = np.tile([0.5, 1.0], 6)


def plain_numpy():
    """Vectorised over trials and agents, on one log-ratio, with the likelihood worked by hand."""
    random, final = np.random.default_rng(1), []
    for protocol in ("synchronous", "asymmetric", "symmetric"):
        fused, priors, path = np.zeros((TRIALS, 1)), np.zeros((TRIALS, 12)), np.empty(ROUNDS)
        for number in range(ROUNDS):
            beliefs = priors + MEANS**2 / 2 - MEANS * random.standard_normal((TRIALS, 12))
            beliefs[:, 0] = 0
            if protocol == "synchronous":
                priors = fused = (beliefs @ WEIGHTS)[:, None]
            else:
                spoke = random.random((TRIALS, 12)) < PARTICIPATION
                fused = (np.where(spoke, beliefs, fused) @ WEIGHTS)[:, None]
                priors = np.where(spoke, fused, beliefs) if protocol == "symmetric" else fused
            path[number] = fused.mean()
        final.append(path[ROUNDS // 2 :].mean())
    return final


def ours():
    results = fleetfuse.simulate("paper", trials=TRIALS, rounds=ROUNDS)
    return [result.log_ratio["H1"].measured for result in results.values()]


def draws_alone():
    random = np.random.default_rng(1)
    for _ in range(ROUNDS):
        random.standard_normal((TRIALS, 12))
        random.random((TRIALS, 12))


def main(_folder):
    np.testing.assert_allclose(ours(), plain_numpy(), atol=0.02)
    jobs = {
        "fleetfuse": ours,
        "plain NumPy": plain_numpy,
        "one protocol's draws alone": draws_alone,
    }
    compare("Monte Carlo, Fig. 3a", "s", medians({name: timed(job) for name, job in jobs.items()}))
