"""Taking over a run's folder: alone, and from its last whole round.

Only the last segment is read, so a restart takes no longer as the run grows. Each start writes a
segment of its own, and so every segment but the newest may be archived at any time.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fusion_core.errors import InputError, RunError
from fusion_core.runlog import Standing
from fusion_core.runlog.segments import Segment, segments_in
from fusion_core.scenario import Scenario

_LOCK = "server.lock"
_MAY_CHANGE = ("rounds", "fleet")


@contextmanager
def taken_over(folder: Path, scenario: Scenario) -> Iterator[tuple[Standing, int]]:
    """Where the run stands, and the number of its next segment. The folder is made if need be."""
    lock = FileLock(folder / _LOCK, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if segments := segments_in(folder):
            _check_continuable(segments[0], scenario)  # before the lock's file is left there
        elif {path.name for path in folder.iterdir()} - {_LOCK, "lost+found"}:
            raise InputError(f"{folder} holds other files, but no run log; choose another --out")
        lock.acquire()
    except Timeout:
        raise RunError(f"{folder}: another server is writing this log") from None
    except OSError as error:
        raise InputError(f"{folder}: cannot use the folder: {error.strerror}") from None
    try:
        yield _recover(folder, scenario)
    finally:
        lock.release()


def _check_continuable(first: Segment, scenario: Scenario) -> None:
    if first.is_stillborn():
        if first.number == 1:
            return
        raise InputError(f"{first.path} holds nothing; put the segment before it back")
    header, folder = first.header(), first.path.parent
    if header.provenance.period is None or header.provenance.counterfactual:
        raise InputError(f"{folder} is not the log of a real-time run; choose another --out")
    for key in scenario.__struct_fields__:
        if key not in _MAY_CHANGE and getattr(scenario, key) != getattr(header.scenario, key):
            raise InputError(
                f"{folder} is the log of another scenario, which differs in its {key}; "
                "a changed scenario needs a new --out"
            )


def _recover(folder: Path, scenario: Scenario) -> tuple[Standing, int]:
    """What a crash left of a record is cut off. It was never published."""
    segments = segments_in(folder)
    try:
        if segments and segments[-1].is_stillborn():
            segments.pop().path.unlink()
        if not segments:
            return Standing.opening(scenario), 1
        last = segments[-1]
        standing = last.standing()
        for record in last.rounds():
            standing.advance(record)
        with last.path.open("r+b") as file:
            if last.torn_at is not None:
                file.truncate(last.torn_at)
            os.fsync(file.fileno())  # a later segment must not outlast this one's end
    except OSError as error:
        raise RunError(f"{folder}: cannot mend the log's end: {error.strerror}") from None
    return standing, last.number + 1
