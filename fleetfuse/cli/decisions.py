"""An agent's decisions on standard output, written so that a slow reader cannot stall the agent."""

import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress

import msgspec

from fusion_core.decision import Decision

_BACKLOG = 100
_FAREWELL_SECONDS = 0.5


@contextmanager
def printer(*, every_round: bool) -> Iterator[Callable[[Decision], None]]:
    """When the reader falls behind, the oldest lines are dropped."""
    lines: queue.Queue[bytes] = queue.Queue(_BACKLOG)
    last: Decision | None = None

    def put(line: bytes) -> None:
        if lines.full():
            with suppress(queue.Empty):
                lines.get_nowait()
        lines.put(line)

    def on_decision(decision: Decision) -> None:
        nonlocal last
        if every_round or last is None or decision.decision != last.decision:
            put(msgspec.json.encode(decision) + b"\n")
        last = decision

    def write(output: int) -> None:
        with suppress(OSError):  # nobody reads any more, which is no reason to leave the fleet
            for line in iter(lines.get, b""):
                os.write(output, line)

    with _output_to_ourselves() as output:
        writer = threading.Thread(target=write, args=[output], daemon=True)
        writer.start()
        try:
            yield on_decision
        finally:
            put(b"")
            writer.join(_FAREWELL_SECONDS)


@contextmanager
def _output_to_ourselves() -> Iterator[int]:
    """What a sensor prints goes to standard error, also from a C library or a child process."""
    output = os.dup(1)  # left open, since the writer may be stuck on it
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield output
    finally:
        os.dup2(output, 1)
