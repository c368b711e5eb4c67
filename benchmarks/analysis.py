"""Analysing a million rounds, with each agent's impact, beside unpacking them with msgpack."""

import msgpack
import numpy as np

import fleetfuse
from benchmarks.harness import compare, medians, timed
from fusion_core.rules import Policy
from fusion_core.runlog import LogWriter, Provenance, Standing
from impact_analysis.refusion.fuser import Fuser
from tests.support.fleets import paper


def write_log(folder, scenario):
    """A Gaussian fleet's log, made without a broker."""
    random, policy = np.random.default_rng(1), Policy()
    fuser = Fuser(scenario, Standing.opening(scenario))
    means = np.array([agent.model.mean for agent in scenario.agents])
    chances = np.array([scenario.participation(agent) for agent in scenario.agents])
    folder.mkdir(parents=True)
    with LogWriter(folder, scenario, Provenance("emulated")) as log:
        for number in range(scenario.rounds):
            evidence = -((means[:, :1] + random.standard_normal((len(means), 1)) - means) ** 2) / 2
            spoke = random.random(len(means)) < chances
            log.append(fuser.fuse(number * 10**5, spoke, evidence, 0, policy, {}))
    return folder


def unpack(run):
    """Each frame's payload into a list, with no checksum and no array."""
    for segment in sorted(run.glob("*.fflog")):
        content, start = segment.read_bytes(), 0
        while start < len(content):
            end = start + 12 + int.from_bytes(content[start + 4 : start + 8], "little")
            msgpack.unpackb(content[start + 12 : end])
            start = end


def main(folder):
    for protocol in ("asymmetric", "symmetric"):
        run = write_log(folder / protocol, paper(protocol=protocol, rounds=10**6, interventions=[]))
        jobs = {"fleetfuse": timed(fleetfuse.analyze, run), "msgpack alone": timed(unpack, run)}
        compare(f"Analysis of a million rounds, {protocol}", "s", medians(jobs))
