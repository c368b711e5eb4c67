"""Synchronous rounds a second with 12 agent processes, beside a tuned aiomqtt script.

Run: python benchmarks/rounds.py PORT, with a Mosquitto on that port of 127.0.0.1 that has
`set_tcp_nodelay true`. The script sets TCP_NODELAY too, and has no log and no checks.
"""

import asyncio
import socket
import statistics
import sys
import tempfile
import time
from multiprocessing import get_context

import aiomqtt
import msgpack
import numpy as np

AGENTS, ROUNDS, REPEATS = 12, 2000, 5


def connect(port):
    return aiomqtt.Client(
        "127.0.0.1", port, socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)]
    )


async def agent(port, index):
    random, means = np.random.default_rng(index), np.array([0.0, 1.0])
    async with connect(port) as client:
        await client.subscribe("plain/round")
        await client.publish("plain/up", b"")
        async for message in client.messages:
            if not message.payload:
                return
            belief = (
                np.frombuffer(msgpack.unpackb(message.payload)) - (random.normal() - means) ** 2 / 2
            )
            belief -= np.logaddexp.reduce(belief)
            await client.publish("plain/up", msgpack.packb([index, belief.tobytes()]))


def run_agent(port, index):
    asyncio.run(agent(port, index))


async def server(port):
    async with connect(port) as client:
        await client.subscribe("plain/up")
        spawn = get_context("spawn")
        processes = [spawn.Process(target=run_agent, args=(port, k)) for k in range(AGENTS)]
        for process in processes:
            process.start()
        for _ in processes:
            await anext(client.messages)
        fused, beliefs, start = np.zeros(2), np.zeros((AGENTS, 2)), time.perf_counter()
        for _ in range(ROUNDS):
            await client.publish("plain/round", msgpack.packb(fused.tobytes()))
            for _ in range(AGENTS):
                index, belief = msgpack.unpackb((await anext(client.messages)).payload)
                beliefs[index] = np.frombuffer(belief)
            fused = beliefs.mean(axis=0)
            fused -= np.logaddexp.reduce(fused)
        rate = ROUNDS / (time.perf_counter() - start)
        await client.publish("plain/round", b"")
    for process in processes:
        process.join()
    return rate


def ours(broker):
    import fleetfuse

    with tempfile.TemporaryDirectory() as run:
        fleetfuse.run(out=run, protocol="synchronous", rounds=ROUNDS, broker=broker, report=False)
        return (ROUNDS - 1) / np.ptp(fleetfuse.history(run).times)


def main(port):
    jobs = {
        "aiomqtt script, Mosquitto": lambda: asyncio.run(server(port)),
        "fleetfuse, Mosquitto": lambda: ours(f"mqtt://127.0.0.1:{port}"),
        "fleetfuse, embedded broker": lambda: ours(None),
    }
    rounds = [[job() for job in jobs.values()] for _ in range(REPEATS)]
    rates = [statistics.median(column) for column in zip(*rounds, strict=True)]
    for name, rate in zip(jobs, rates, strict=True):
        print(f"{name:28} {rate:5.0f} rounds/s  {rate / rates[0]:.2f} times the script")


if __name__ == "__main__":
    main(int(sys.argv[1]))
