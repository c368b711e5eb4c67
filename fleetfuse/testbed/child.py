"""The program that each process of a testbed runs: `python -m fleetfuse.testbed.child ROLE`.

Each role imports only what it needs, which keeps an agent small.
"""

import asyncio
import os
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from fleetfuse.testbed.jobs import FAILURE, REPORT, BrokerJob, FleetJob, JobFile, ServerJob
from fusion_core.arrays import Floats
from fusion_core.errors import FleetfuseError


async def run_broker(file: JobFile) -> None:
    import broker

    await broker.serve(file.job(BrokerJob).secret, _report)


async def run_server(file: JobFile) -> None:
    import fusion_server

    job = file.job(ServerJob)
    labels = file.values(0, job.scenario.rounds).astype(np.int64) if job.labelled else None
    server = fusion_server.FusionServer(
        job.scenario, job.topics, labels, unix_offset=time.time() - time.monotonic()
    )
    folder = Path(os.fsdecode(job.folder))
    await fusion_server.serve(server, job.address, folder, job.origin, _report)


async def run_agents(file: JobFile) -> None:
    import edge_agent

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
        agents.append(edge_agent.EdgeAgent(agent.name, job.topics, source))
    await asyncio.gather(*(edge_agent.serve(agent, job.address) for agent in agents))


def _report(number: int) -> None:
    _say(f"{REPORT}{number}")


def _say(line: str) -> None:
    """Write to the launcher. If it is gone, go too; the log needs no closing to be whole."""
    try:
        os.write(sys.stdout.fileno(), f"{line}\n".encode(errors="replace"))
    except OSError:
        os._exit(1)


def _outlive_nobody() -> None:
    while True:
        _say("")
        time.sleep(0.2)


def _allow_many_sockets() -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 2**14 if hard == resource.RLIM_INFINITY else min(2**14, hard)
        with suppress(ValueError, OSError):  # macOS caps it below the hard limit
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def main() -> None:
    threading.Thread(target=_outlive_nobody, daemon=True).start()
    _allow_many_sockets()
    role = {"broker": run_broker, "server": run_server, "agents": run_agents}[sys.argv[1]]
    try:
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(role(JobFile(sys.stdin.buffer)))
    except FleetfuseError as error:
        _say(f"{FAILURE}{error}")
        sys.exit(1)


if __name__ == "__main__":
    main()
