"""An agent's decisions on standard output, written so that a slow reader cannot stall the agent."""

import os
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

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

    def write() -> None:
        with suppress(OSError):  # nobody reads any more, which is no reason to leave the fleet
            for line in iter(lines.get, b""):
                os.write(1, line)

    writer = threading.Thread(target=write, daemon=True)
    writer.start()
    try:
        yield on_decision
    finally:
        put(b"")
        writer.join(_FAREWELL_SECONDS)
