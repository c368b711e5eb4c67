"""The fleet as a tuned aiomqtt script: TCP_NODELAY, QoS 0, and no log or checks.

Run: python aiomqtt_fleet.py PORT PROTOCOL ROUNDS PROCESSES PARTICIPATION...
It prints rounds a second. A silent agent says "idle", so that the round can close.
"""

import asyncio
import socket
import sys
import time
from multiprocessing import get_context

import aiomqtt
import msgpack
import numpy as np

MEANS = np.array([0.0, 1.0])


def connect(port):
    no_delay = (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return aiomqtt.Client("127.0.0.1", port, socket_options=[no_delay])


async def agent(port, index, participation):
    random, belief = np.random.default_rng(index), np.zeros(2)
    idle = msgpack.packb([index, None])
    async with connect(port) as client:
        await client.subscribe([("plain/round", 0), (f"plain/down/{index}", 0)])
        await client.publish("plain/up", b"")
        async for message in client.messages:
            if not message.payload:
                return
            call, fused = msgpack.unpackb(message.payload)
            if fused is not None:
                belief = np.frombuffer(fused)
            if call:
                belief = belief - (random.normal() - MEANS) ** 2 / 2
                if participation == 1 or random.random() < participation:
                    belief -= np.logaddexp.reduce(belief)
                    await client.publish("plain/up", msgpack.packb([index, belief.tobytes()]))
                else:
                    await client.publish("plain/up", idle)


def run_agents(port, pack):
    async def together():
        await asyncio.gather(*(agent(port, *each) for each in pack))

    asyncio.run(together())


async def server(port, symmetric, rounds, processes, participation):
    agents = list(enumerate(participation))
    async with connect(port) as client:
        await client.subscribe("plain/up")
        spawn = get_context("spawn")
        children = [
            spawn.Process(target=run_agents, args=(port, agents[first::processes]))
            for first in range(processes)
        ]
        for child in children:
            child.start()
        for _ in agents:
            await anext(client.messages)
        fused, beliefs, start = np.zeros(2), np.zeros((len(agents), 2)), time.perf_counter()
        for _ in range(rounds):
            call = msgpack.packb([True, None if symmetric else fused.tobytes()])
            await client.publish("plain/round", call)
            beliefs[:], speakers = fused, []
            for _ in agents:
                index, belief = msgpack.unpackb((await anext(client.messages)).payload)
                if belief is not None:
                    beliefs[index] = np.frombuffer(belief)
                    speakers.append(index)
            fused = beliefs.mean(axis=0)
            fused -= np.logaddexp.reduce(fused)
            if symmetric:
                downlink = msgpack.packb([False, fused.tobytes()])
                for index in speakers:
                    await client.publish(f"plain/down/{index}", downlink)
        print(rounds / (time.perf_counter() - start))
        await client.publish("plain/round", b"")
    for child in children:
        child.join()


if __name__ == "__main__":
    port, protocol, rounds, processes, *participation = sys.argv[1:]
    chances = [float(chance) for chance in participation]
    asyncio.run(server(int(port), protocol == "symmetric", int(rounds), int(processes), chances))
