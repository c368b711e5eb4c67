"""The program that each process of a testbed runs: `python -m fleetfuse.testbed.child ROLE`.

A role is a module of this package, so each imports only what it needs, which keeps an agent small.
"""

import sys
import threading
import time
from contextlib import suppress
from importlib import import_module

from fleetfuse.testbed.jobs import FAILURE, JobFile, say
from fusion_core.errors import FleetfuseError
from fusion_core.link import run_loop


def _outlive_nobody() -> None:
    while True:
        say("")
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
    role = import_module(f"fleetfuse.testbed.{sys.argv[1]}")
    try:
        run_loop(role.work(JobFile(sys.stdin.buffer)))
    except FleetfuseError as error:
        say(f"{FAILURE}{error}")
        sys.exit(1)


if __name__ == "__main__":
    main()
