"""A real Mosquitto on a free port of the loopback interface."""

import getpass
import socket
import subprocess
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import trustme

from tests.support.needs import program


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def mutual_tls(folder):
    """Settings that demand a certificate. It writes `ca.pem`, and `client` with its key."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for name in ("127.0.0.1", "client"):
        authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(folder / name)
    files = {"cafile": "ca.pem", "certfile": "127.0.0.1", "keyfile": "127.0.0.1"}
    settings = "".join(f"{key} {folder / name}\n" for key, name in files.items())
    return f"{settings}require_certificate true\n"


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
