"""The real agent and server state machines, joined in memory."""

import random
from collections import defaultdict, deque
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

import edge_agent
import fleetfuse
from fusion_core.arrays import unpack
from fusion_core.runlog import LogWriter, Provenance, RunLog
from fusion_core.topics import Topics
from fusion_server import Fusion, LockstepServer

TOPICS = Topics("test")


@dataclass
class Faults:
    seed: int
    loss: float = 0.0
    repeats: float = 0.0
    shuffled: bool = False


def drive(scenario, sources=None, *, labels=None, faults=None, wire=None):
    """The record of each round. Every publication is added to the list `wire`."""
    sources = sources or emulate(scenario)
    faults = faults or Faults(0)
    chance = random.Random(faults.seed)
    records, flying, now = [], deque(), 0.0
    fusion = Fusion(scenario, labels, clock=lambda: 1.7e9 + now)
    server = LockstepServer(fusion, TOPICS, records.append)
    agents = [
        edge_agent.LockstepAgent(agent.name, TOPICS, source)
        for agent, source in zip(scenario.agents, sources, strict=True)
    ]
    listeners = defaultdict(lambda: [server])
    for topic in {topic for agent in agents for topic in agent.subscriptions}:
        listeners[topic] = [agent for agent in agents if topic in agent.subscriptions]

    while not server.finished:
        now += 0.001 if flying else 1.0
        if not flying:
            outputs = [output for node in (server, *agents) for output in node.tick(now)]
        else:
            if faults.shuffled:
                flying.rotate(chance.randrange(len(flying)))
            node, (topic, payload) = flying.popleft()
            outputs = node.receive(topic, payload, now)
        for output in outputs:
            if wire is not None:
                wire.append(output)
            for node in listeners[output.topic]:
                copies = (chance.random() >= faults.loss) + (chance.random() < faults.repeats)
                flying.extend([(node, output)] * copies)
    return records


def emulate(scenario):
    return [edge_agent.emulated(scenario, agent) for agent in scenario.agents]


def from_arrays(scenario, observations):
    """Sources that read each agent's array (rounds, columns)."""
    return [
        edge_agent.recorded(scenario, agent, lambda r, rows=rows: rows[r.start - 1 : r.stop - 1])
        for agent, rows in zip(scenario.agents, observations, strict=True)
    ]


def with_pattern(sources, speaks):
    """The same sources, speaking in the rounds that `speaks` (rounds, agents) marks."""
    for source, own in zip(sources, np.transpose(speaks), strict=True):
        marks = np.asarray(own, bool).tobytes()
        source.turn_after = lambda number, marks=marks: marks.find(1, number) + 1 or None
    return sources


def fused(records):
    return np.array([unpack(record.fused) for record in records])


def logged(folder, scenario, sources=None, *, origin="emulated", labels=None, **writer_options):
    folder.mkdir(parents=True, exist_ok=True)
    with LogWriter(folder, scenario, Provenance(origin), **writer_options) as log:
        for record in drive(scenario, sources, labels=labels):
            log.append(record)
    return RunLog(folder)


def without_rounds(folder, scenario):
    """A log that a crash cut short in its first round."""
    logged(folder, replace(scenario, rounds=1))
    [segment] = folder.iterdir()
    segment.write_bytes(segment.read_bytes()[:-5])
    return folder


def analyzed(folder, scenario, sources=None, **options):
    return fleetfuse.analyze(logged(folder, scenario, sources, **options).folder)
