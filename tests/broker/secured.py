"""A real Mosquitto on the files that fleetfuse writes, and aiomqtt clients to try it with."""

import asyncio
import os
import queue
import signal
import ssl
import subprocess
import threading
from contextlib import contextmanager

import aiomqtt

from tests.support.needs import program

AWKWARD_NAMES = [
    *["..", ".hidden", "-rf", "--help", "con", "a:b", "a\\", "%u", "%i%%", "$HOME", "${x}"],
    *["`id`", "$(id)", "it's", 'say"hi"', "a;b", "{{x}}", "*", "yes", "null", "007", "a=b,c"],
    *["voilà", "voila", "İz", "\u0131z", "车辆", "🚗", "x" * 100, "x" * 99 + "y", "🚗" * 100],
]  # fmt: skip


class Broker:
    def __init__(self, process):
        self._process, self._lines = process, queue.Queue()
        self.reader = threading.Thread(target=self._read)
        self.reader.start()

    def _read(self):
        for line in self._process.stderr:
            self._lines.put(line)
        self._lines.put(None)

    def await_line(self, text):
        passed = []
        while (line := self._lines.get(timeout=20)) and text not in line:
            passed.append(line)
        assert line, f"Mosquitto has ended: {''.join(passed[-5:])}"

    def reload(self):
        """It serves nobody while it reloads, so what is sent from now on meets the new rules."""
        self._process.send_signal(signal.SIGHUP)
        self.await_line("Reloading config")


@contextmanager
def running(folder):
    """As docs/security.md says. Started by root, Mosquitto turns into a user of its own."""
    if os.geteuid() == 0:
        subprocess.run(["chown", "-R", "mosquitto:", folder], check=True)
    command = [program("mosquitto"), "-c", "mosquitto.conf"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        broker = Broker(process)
        try:
            broker.await_line("running")
            yield broker
        finally:
            process.kill()
            broker.reader.join()


def client(folder, port, **options):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    context.load_verify_locations(folder / "ca.crt")
    context.load_cert_chain(folder / "client.crt", folder / "client.key")
    return aiomqtt.Client("127.0.0.1", port, tls_context=context, **options)


async def settled(client):
    """A round trip. The broker has then handled all that this client sent, and delivered all
    that it had for it."""
    await client.unsubscribe("nothing")


async def received(client):
    await settled(client)
    messages = [await anext(client.messages) for _ in range(len(client.messages))]
    return [(message.topic.value, message.payload) for message in messages]


async def deliveries(clients, topics):
    """Everyone subscribes to everything, and publishes everywhere: (sender, topic, receiver)."""
    await asyncio.gather(*(each.subscribe([("#", 0), ("$SYS/#", 0)]) for each in clients.values()))
    for name, each in clients.items():
        await asyncio.gather(*(each.publish(topic, name) for topic in topics))
        await settled(each)
    return {
        (payload.decode(), topic, name)
        for name, each in clients.items()
        for topic, payload in await received(each)
    }
