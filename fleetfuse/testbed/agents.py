"""The child that holds one agent or several, each with a connection of its own."""

import asyncio
from functools import partial

import edge_agent
from fleetfuse.testbed.jobs import FleetJob, JobFile
from fusion_core.arrays import Floats
from fusion_core.link import Link


async def work(file: JobFile) -> None:
    def read_rows(start: int, width: int, rounds: range) -> Floats:
        values = file.values(start + (rounds.start - 1) * width, len(rounds) * width)
        return values.reshape(-1, width)

    job = file.job(FleetJob)
    scenario = job.scenario
    agents, start = [], 0
    for agent in scenario.agents:
        if job.origin == "emulated":
            source = edge_agent.emulated(scenario, agent)
        else:
            width = len(agent.columns)
            source = edge_agent.recorded(scenario, agent, partial(read_rows, start, width))
            start += width * scenario.rounds
        agents.append(edge_agent.LockstepAgent(agent.name, job.topics, source))
    await asyncio.gather(*(Link(agent, job.address).run_once() for agent in agents))
