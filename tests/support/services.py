"""The `server` and `agent` commands as real processes, and an independent ear on the broker."""

import os
import queue
import subprocess
import time
from contextlib import ExitStack

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.support.cli import COMMAND

PATIENCE = 60


def until(condition, what):
    """Wait for something that gives no signal of its own."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.02)
    return result


class Services(ExitStack):
    """Each process writes to files in the folder, and is killed at the end."""

    def __init__(self, folder, **settings):
        super().__init__()
        self.folder, self._started = folder, 0
        self.env = os.environ | {f"FLEETFUSE_{k.upper()}": str(v) for k, v in settings.items()}

    def start(self, *arguments, before=(), **options):
        self._started += 1
        out, err = (self.folder / f"{self._started}.{stream}" for stream in ("out", "err"))
        with out.open("w") as stdout, err.open("w") as stderr:
            command = [*before, *COMMAND, *map(str, arguments)]
            options = {"stdout": stdout, "stderr": stderr, "stdin": subprocess.DEVNULL} | options
            process = subprocess.Popen(command, cwd=self.folder, env=self.env, text=True, **options)
        self.enter_context(process)
        self.callback(process.kill)
        process.printed, process.said = out.read_text, err.read_text
        return process

    def run(self, *arguments, **options):
        process = self.start(*arguments, **options)
        process.wait(PATIENCE)
        return process

    def listen(self, port, topic):
        """A queue of payloads. The client connects again by itself."""
        heard, client = queue.SimpleQueue(), Client(CallbackAPIVersion.VERSION2)
        client.on_connect = lambda *_: client.subscribe(topic)
        client.on_message = lambda _client, _data, message: heard.put(message.payload)
        client.reconnect_delay_set(0.05, 0.05)
        client.connect("127.0.0.1", port)
        client.loop_start()
        self.callback(client.loop_stop)
        self.callback(client.disconnect)
        return heard
