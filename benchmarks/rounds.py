"""Lockstep rounds a second, with the log and every check on, beside the peers."""

import subprocess
from contextlib import ExitStack, contextmanager
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np

import fleetfuse
from benchmarks.harness import TUNED, compare, medians, peer
from tests.support import mosquitto
from tests.support.fleets import gaussian, paper, paper_table

CROWD = [{"name": "agent", "count": 200, "participation": 0.5, "model": gaussian(0, 1)}]


def ours(broker, table, processes):
    with TemporaryDirectory() as run:
        fleetfuse.run(table, out=run, broker=broker, processes=processes, report=False)
        return rate(fleetfuse.history(run).times)


def rate(times):
    return (len(times) - 1) / np.ptp(times)


def script(program, *arguments):
    return float(subprocess.run(peer(program, *arguments), check=True, stdout=-1).stdout)


@contextmanager
def flower_server(rounds, agents):
    """Its port, and a function that waits for the times at which its rounds closed."""
    port = mosquitto.free_port()
    command = peer("flower_fleet", "server", port, rounds, agents)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout.readline() == "ready\n", "Flower did not start"
        yield port, lambda: [float(time) for time in server.stdout.read().split()]


def flower(rounds, agents):
    with flower_server(rounds, agents) as (port, closing_times), ExitStack() as clients:
        for _ in range(agents):
            clients.enter_context(subprocess.Popen(peer("flower_fleet", "client", port)))
        return rate(closing_times())


def main(folder):
    with mosquitto.running(folder, TUNED) as broker:
        for title, processes, changes in [
            ("12 agent processes, synchronous", 12, {"protocol": "synchronous"}),
            ("The paper's fleet, asymmetric", 12, {"protocol": "asymmetric"}),
            ("The paper's fleet, symmetric", 12, {"protocol": "symmetric"}),
            ("200 agents in one process, asymmetric", 1, {"agents": CROWD, "rounds": 100}),
        ]:
            keys = {"rounds": 1000} | changes
            table, fleet = paper_table(**keys), paper(**keys)
            layout = broker.port, fleet.protocol, fleet.rounds, processes
            chances = map(fleet.participation, fleet.agents)
            jobs = {
                "fleetfuse": partial(ours, broker.url, table, processes),
                "aiomqtt script": partial(script, "aiomqtt_fleet", *layout, *chances),
            }
            if fleet.protocol == "synchronous":
                jobs["Flower"] = partial(flower, 200, 12)
                jobs["paho alone"] = partial(script, "paho_fleet", broker.port, 1000, 12)
                jobs["raw sockets"] = partial(script, "socket_fleet", broker.port, 5000, 12)
                jobs["fleetfuse, embedded broker"] = partial(ours, None, table, processes)
            compare(title, "rounds/s", medians(jobs), more_is_better=True)
