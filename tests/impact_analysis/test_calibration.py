"""Do 95% intervals cover the theory, and is `disagrees` rare when the theory is right?

The targets are 92% to 98%, and at most 2%, over 400 seeds (`make calibrate`). With fewer seeds, a
test fails when its count would be most unlikely at any rate within the target.
"""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from shutil import rmtree

import numpy as np
import pytest
from scipy.stats import binom

from tests.support import memory
from tests.support.fleets import paper, road, trio

CASES = {
    "synchronous": lambda seed: paper(seed=seed, protocol="synchronous", rounds=600),
    "asymmetric": lambda seed: paper(seed=seed),
    "symmetric": lambda seed: paper(seed=seed, protocol="symmetric", rounds=1000),
    "growth": lambda seed: trio(seed=seed, protocol="symmetric", rounds=600),
    "forgetting": lambda seed: trio(
        seed=seed,
        protocol="symmetric",
        rounds=1000,
        forgetting=0.1,
        interventions=[{"agent": "b", "belief": [0.1, 0.6, 0.3], "idle": "uniform"}],
    ),
    "road": lambda seed: road(seed=seed),
}


def outcome(case, seed, folder):
    analysis = memory.analyzed(Path(folder, str(seed)), CASES[case](seed))
    rmtree(analysis.run)
    return analysis


def covered(estimates):
    return [estimate.low <= estimate.theory <= estimate.high for estimate in estimates]


def assert_rate(hits, least, most, *, runs):
    rate = np.mean(hits)
    if runs < 400:
        least, most = binom.ppf(0.001, runs, least) / runs, binom.ppf(0.999, runs, most) / runs
    assert least <= rate <= most


@pytest.fixture(scope="module")
def workers():
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize("case", CASES)
def test_the_verdict_is_calibrated(case, seeds, workers, tmp_path):
    runs = len(seeds)
    analyses = list(workers.map(outcome, [case] * runs, seeds, [tmp_path] * runs))
    rates = {
        "log-ratio": covered(e for a in analyses for e in (a.growth or a.log_ratio).values()),
        "impact": covered(a.impact for a in analyses if a.pinned),
        "agents": covered(
            agent.impact for a in analyses for agent in a.agents.values() if agent.impact.high > 0
        ),
    }
    verdicts = np.array([analysis.verdict for analysis in analyses])
    shown = rates | {verdict: verdicts == verdict for verdict in ("disagrees", "inconclusive")}
    shown["findings"] = [bool(analysis.findings) for analysis in analyses]
    print(case, *(f"{name} {np.mean(hits):.1%}" for name, hits in shown.items() if len(hits)))
    for hits in filter(None, rates.values()):
        assert_rate(hits, 0.92, 0.98, runs=runs)
    assert_rate(verdicts == "disagrees", 0, 0.02, runs=runs)
    assert_rate(shown["findings"], 0, 0.03, runs=runs)
    assert_rate(verdicts == "agrees", 0.96, 1, runs=runs)


def unpinned_outcome(seed, rounds, folder):
    analysis = memory.analyzed(
        Path(folder, str(seed)), paper(seed=seed, rounds=rounds, interventions=[])
    )
    rmtree(analysis.run)
    return covered(agent.impact for agent in analysis.agents.values())


def test_one_long_unpinned_run_covers_every_agents_impact(seeds, workers, tmp_path):
    seeds = seeds[: len(seeds) // 5]
    hits = list(
        workers.map(unpinned_outcome, seeds, [20_000] * len(seeds), [tmp_path] * len(seeds))
    )
    print(f"20,000 rounds, {len(seeds)} seeds: agents {np.mean(hits):.1%}")
    # The agents of one run share its luck, so they count as fewer than twelve.
    assert_rate(hits, 0.92, 0.98, runs=5 * len(seeds))
