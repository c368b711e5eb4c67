"""The child that holds one agent or several, each with a connection of its own."""

import asyncio
import gc
from functools import partial

import edge_agent
from fleetfuse.testbed.jobs import FleetJob, JobFile
from fusion_core.arrays import Floats
from fusion_core.link import Link
from fusion_core.node import Node


async def work(file: JobFile) -> None:
    def read_rows(start: int, width: int, rounds: range) -> Floats:
        values = file.values(start + (rounds.start - 1) * width, len(rounds) * width)
        return values.reshape(-1, width)

    job = file.job(FleetJob)
    scenario = job.scenario
    agents: list[Node] = []
    start = 0
    for agent in scenario.agents:
        make = partial(edge_agent.emulated, agent=agent)
        if job.origin != "emulated":
            rows = partial(read_rows, start, len(agent.columns))
            make = partial(edge_agent.recorded, agent=agent, observe=rows)
            start += len(agent.columns) * scenario.rounds
        if job.period is None:
            crowd = len(scenario.agents)
            agents.append(edge_agent.LockstepAgent(agent.name, job.topics, make(scenario), crowd))
        else:
            node = edge_agent.RealTimeAgent(
                agent.name, job.topics, edge_agent.Scripted(scenario, make)
            )
            agents.append(edge_agent.as_linked(node, agent.link, scenario.seed, agent.name))
    if len(agents) > 1:
        gc.set_threshold(50_000)  # a round makes little garbage, and a crowd is slow to search
    await asyncio.gather(*(Link(agent, job.address).run_once() for agent in agents))
