"""What the benchmarks share: interleaved medians, a tuned Mosquitto, and the peers' programs."""

import os
import statistics
import sys
import time
from pathlib import Path

REPEATS = 5
TUNED = "allow_anonymous true\nset_tcp_nodelay true"


def medians(jobs):
    """Each job's median result. They take turns, so that a change in the machine hits all alike."""
    results = [[job() for job in jobs.values()] for _ in range(REPEATS)]
    return dict(zip(jobs, map(statistics.median, zip(*results, strict=True)), strict=True))


def timed(function, *arguments):
    """A job whose result is its seconds."""

    def job():
        start = time.perf_counter()
        function(*arguments)
        return time.perf_counter() - start

    return job


def compare(title, unit, results, *, more_is_better=False):
    """The first result is ours. A ratio above 1 is in our favour."""
    print(f"\n{title}")
    ours = next(iter(results.values()))
    for name, value in results.items():
        ratio = ours / value if more_is_better else value / ours
        figure = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        print(f"  {name:34} {figure:>7} {unit:9} {ratio:6.2f}", flush=True)


def peer(program, *arguments):
    """The command for one of benchmarks/peers, in the environment that `make bench` sets up."""
    python = os.environ.get("FLEETFUSE_PEERS", sys.executable)
    return [python, Path(__file__).parent / "peers" / f"{program}.py", *map(str, arguments)]
