"""An agent's memory, and the time from its start to its first uplink, beside a Flower client."""

import subprocess
import time

import psutil

from benchmarks.harness import TUNED, compare, medians, peer
from benchmarks.rounds import flower_server
from tests.support import mosquitto
from tests.support.services import Services


def peak(process, until):
    """The most resident MiB that the process had."""
    most = 0
    while not until():
        most = max(most, psutil.Process(process.pid).memory_info().rss)
        time.sleep(0.05)
    return most / 2**20


def flower(*, memory):
    with flower_server(2000 if memory else 1, 1) as (port, closing_times):
        start = time.time()
        with subprocess.Popen(peer("flower_fleet", "client", port)) as client:
            return (
                peak(client, lambda: client.poll() == 0) if memory else closing_times()[0] - start
            )


def main(folder):
    with (
        mosquitto.running(folder, TUNED) as broker,
        Services(folder, broker=broker.url) as services,
    ):
        services.start("server", "paper", "--out", "run", "--period", 0.01)
        uplinks = services.listen(broker.port, "fleetfuse/default/up/agent-1")
        services.listen(broker.port, "fleetfuse/default/decision").get()

        def ours(*, memory):
            start = time.time()
            agent = services.start("agent", "paper", "--name", "agent-1")
            while b"uplink" not in uplinks.get():
                pass
            result = time.time() - start
            if memory:
                result = peak(agent, lambda: uplinks.qsize() > 200)
            agent.terminate()
            agent.wait()
            time.sleep(0.1)
            while not uplinks.empty():
                uplinks.get()
            return result

        for title, unit, memory in [
            ("An agent's memory", "MiB", True),
            ("First uplink", "s", False),
        ]:
            jobs = {
                "fleetfuse agent": lambda memory=memory: ours(memory=memory),
                "Flower client": lambda memory=memory: flower(memory=memory),
            }
            compare(title, unit, medians(jobs))
