"""A real Mosquitto on a free port of the loopback interface."""

import getpass
import socket
import subprocess
import threading
from contextlib import contextmanager
from types import SimpleNamespace

from tests.support.needs import program


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(folder, settings="allow_anonymous true", *, port=None):
    port = port or free_port()
    config = folder / "mosquitto.conf"
    config.write_text(f"user {getpass.getuser()}\nlistener {port} 127.0.0.1\n{settings}\n")
    command = [program("mosquitto"), "-c", config]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        drain = threading.Thread(target=process.stderr.read)
        try:
            assert any(line.endswith("running\n") for line in process.stderr), "it did not start"
            drain.start()
            yield SimpleNamespace(url=f"mqtt://127.0.0.1:{port}", port=port, process=process)
        finally:
            process.kill()
            if drain.ident:
                drain.join()
