"""Starting, watching and ending a testbed's processes.

It uses threads and no event loop, so that it also works where a loop is already running. A child
has a session of its own, so Ctrl-C reaches the launcher alone. If the launcher is killed, each
child finds its output pipe broken within a moment, and exits.
"""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Self

import msgspec

from fleetfuse.testbed.jobs import FAILURE, REPORT, write_job
from fusion_core.arrays import Floats
from fusion_core.errors import RunError

_SILENCE_SECONDS = 120
_AFTERSHOCK_SECONDS = 0.2


@dataclass(eq=False)
class Child:
    title: str
    process: subprocess.Popen[bytes]
    reason: str = ""
    """Why it stopped, if it could say so."""
    last_words: str = ""

    def obituary(self) -> str:
        if self.reason:
            return f"{self.title} stopped: {self.reason}"
        code = self.process.returncode
        if code < 0:
            return f"{self.title} was killed by signal {-code} ({signal.strsignal(-code)})"
        return f"{self.title} exited with code {code}: {self.last_words or 'it gave no reason'}"


class Children:
    """On leaving the `with` block, no child is left."""

    def __init__(self) -> None:
        self._children: list[Child] = []
        self._events: SimpleQueue[tuple[Child, int | None]] = SimpleQueue()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for child in self._children:
            child.process.kill()
        for child in self._children:
            child.process.wait()

    def start(
        self, role: str, title: str, job: msgspec.Struct, arrays: Iterable[Floats] = ()
    ) -> Child:
        """`role` is a module of this package. Its `work(JobFile)` is what the child does."""
        # -P keeps a file or folder in the working directory from passing for one of our packages.
        command = [sys.executable, "-P", "-m", "fleetfuse.testbed.child", role, ascii(title)[1:-1]]
        try:
            with tempfile.TemporaryFile() as job_file:
                write_job(job_file, job, arrays)
                process = subprocess.Popen(
                    command,
                    stdin=job_file,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                    start_new_session=True,
                )
        except OSError as error:
            raise RunError(f"cannot start {title}: {error.strerror}") from None
        child = Child(title, process)
        self._children.append(child)
        threading.Thread(target=self._listen, args=(child,), daemon=True).start()
        return child

    def reports(self, reporter: Child) -> Iterator[int]:
        """The numbers that one child reports, until it is done. Any child's death is an error."""
        while True:
            try:
                child, number = self._events.get(timeout=_SILENCE_SECONDS)
            except Empty:
                raise RunError(f"{reporter.title} was silent for {_SILENCE_SECONDS} s") from None
            if number is not None:
                yield number
            elif child.process.returncode != 0:
                raise RunError(self._first_cause().obituary())
            elif child is reporter:
                return

    def _first_cause(self) -> Child:
        """When the broker dies, everyone stops over a lost connection. Blame the one that died."""
        time.sleep(_AFTERSHOCK_SECONDS)
        dead = [child for child in self._children if child.process.returncode not in (None, 0)]
        return next((child for child in dead if not child.reason), dead[0])

    def _listen(self, child: Child) -> None:
        assert child.process.stdout is not None
        with child.process.stdout as lines:
            for line in (raw.decode(errors="replace").strip() for raw in lines):
                if line.startswith(REPORT):
                    self._events.put((child, int(line.removeprefix(REPORT))))
                elif line.startswith(FAILURE):
                    child.reason = line.removeprefix(FAILURE)
                elif line:
                    child.last_words = line
        child.process.wait()
        self._events.put((child, None))
