"""`fleetfuse analyze` and `report` on long and on wide logs: seconds, peak memory and file size.

Run: python benchmarks/analysis.py [FOLDER]. The logs take some minutes to make, and are kept in
FOLDER if one is given.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from fleetfuse import scenarios
from fusion_core.rules import Policy
from fusion_core.runlog import LogWriter, Provenance
from impact_analysis.refusion.fuser import Fuser

CAR = {"kind": "gaussian", "mean": [0, 0.5]}
WIDE = [{"name": "car", "count": 1000, "participation": 0.5, "model": CAR}]
CASES = {
    "12 agents, 100,000 rounds, symmetric": {"protocol": "symmetric", "rounds": 10**5},
    "12 agents, 1,000,000 rounds, symmetric": {"protocol": "symmetric", "rounds": 10**6},
    "12 agents, 1,000,000 rounds, asymmetric": {"protocol": "asymmetric", "rounds": 10**6},
    "12 agents, 1,000,000 rounds, synchronous": {"protocol": "synchronous", "rounds": 10**6},
    "1,000 agents, 10,000 rounds, asymmetric": {"agents": WIDE, "rounds": 10**4},
    "1,000 agents, 10,000 rounds, symmetric": {
        "agents": WIDE,
        "rounds": 10**4,
        "protocol": "symmetric",
    },
}


def write_log(folder, changes):
    scenario = scenarios.load("paper", interventions=[], **changes)
    random, fuser, policy = np.random.default_rng(1), Fuser(scenario), Policy()
    means = np.array([agent.model.mean for agent in scenario.agents])
    chances = np.array([scenario.participation(agent) for agent in scenario.agents])
    folder.mkdir(parents=True)
    with LogWriter(folder, scenario, Provenance("emulated")) as log:
        for number in range(scenario.rounds):
            evidence = -((random.standard_normal((len(means), 1)) - means) ** 2) / 2
            spoke = random.random(len(means)) < chances
            log.append(fuser.fuse(number * 10**5, spoke, evidence, 0, policy, {}))


def measure(*words):
    start = time.perf_counter()
    command = [sys.executable, "-m", "fleetfuse", *words]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return f"{time.perf_counter() - start:5.1f} s {usage.ru_maxrss / 1024:4.0f} MiB"


def main(root):
    for number, (name, changes) in enumerate(CASES.items()):
        run = root / f"run-{number}"
        if not run.exists():
            write_log(run, changes)
        page = run / "report.html"
        analyze, report = (
            measure("analyze", run, "--json"),
            measure("report", run, "--out", page, "--force"),
        )
        print(f"{name:42} analyze {analyze}  report {report} {page.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
