"""The cost of the MQTT client: synchronous rounds of constant bytes, with paho on an asyncio loop.

Run: python paho_fleet.py PORT ROUNDS AGENTS. It prints rounds a second.
"""

import asyncio
import socket
import sys
import time
from multiprocessing import get_context

from paho.mqtt.client import CallbackAPIVersion, Client

CALL, UPLINK, END = bytes(30), bytes(45), b""


async def serve(port, topic, answer, greeting=None):
    """Publish what `answer` makes of each message on the topic, until END passes either way."""
    loop, client, arrived = asyncio.get_running_loop(), Client(CallbackAPIVersion.VERSION2), []
    done = loop.create_future()

    def read():
        client.loop_read()
        if arrived:
            payload = arrived.pop()
            if payload != END and (reply := answer()):
                client.publish(*reply)
                payload = reply[1]
            if payload == END:
                done.set_result(None)

    client.on_message = lambda _client, _data, message: arrived.append(message.payload)
    client.connect("127.0.0.1", port)
    client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.subscribe(topic)
    if greeting:
        client.publish(*greeting)
    loop.add_reader(client.socket(), read)
    await done
    loop.remove_reader(client.socket())


def agent(port):
    uplink = "paho/up", UPLINK
    asyncio.run(serve(port, "paho/round", lambda: uplink, uplink))


def main(port, rounds, agents):
    def answers():
        for number in range(rounds + 1):
            for _ in range(agents - 1):
                yield None
            times.append(time.perf_counter())
            yield "paho/round", CALL if number < rounds else END

    times = []
    children = [get_context("spawn").Process(target=agent, args=(port,)) for _ in range(agents)]

    async def server():
        serving = asyncio.create_task(serve(port, "paho/up", answers().__next__))
        await asyncio.sleep(0)  # it subscribes before any agent starts
        for child in children:
            child.start()
        await serving

    asyncio.run(server())
    print(rounds / (times[-1] - times[0]))
    for child in children:
        child.join()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
