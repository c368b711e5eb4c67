"""What the launcher and its child processes tell each other.

A child's standard input is a nameless temporary file: its job, and after that the job's arrays.
So no secret shows in the process list, nothing stays on the disk, and an agent reads its share of
a long recording a block at a time. A child's standard output carries one report a line.
"""

import os
import sys
from collections.abc import Iterable
from typing import IO, TypeVar

import msgspec

from fusion_core.address import Address
from fusion_core.arrays import FLOAT, Floats, pack, unpack
from fusion_core.runlog import Origin
from fusion_core.scenario import Scenario
from fusion_core.topics import Topics

REPORT = "report "
"""Starts a line that holds a number: the broker's port, or the server's count of rounds."""

FAILURE = "failure "
"""Starts a line that gives the reason why the child stops."""


class BrokerJob(msgspec.Struct, frozen=True):
    secret: str


class FleetJob(msgspec.Struct, frozen=True):
    """For the agents in `scenario`. If recorded, each one's observations follow in turn."""

    address: Address
    topics: Topics
    scenario: Scenario
    origin: Origin
    period: float | None


class ServerJob(FleetJob, frozen=True):
    """If `labelled`, the truth of each round follows."""

    folder: bytes
    labelled: bool


Job = TypeVar("Job", bound=msgspec.Struct)


def write_job(file: IO[bytes], job: msgspec.Struct, arrays: Iterable[Floats]) -> None:
    encoded = msgspec.msgpack.encode(job)
    file.write(len(encoded).to_bytes(8) + encoded)
    for array in arrays:
        file.write(pack(array))
    file.flush()
    file.seek(0)


class JobFile:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._encoded = file.read(int.from_bytes(file.read(8)))
        self._arrays_start = file.tell()

    def job(self, kind: type[Job]) -> Job:
        return msgspec.msgpack.decode(self._encoded, type=kind)

    def values(self, start: int, count: int) -> Floats:
        """A stretch of the arrays, taken as one long run of numbers."""
        self._file.seek(self._arrays_start + start * FLOAT.itemsize)
        return unpack(self._file.read(count * FLOAT.itemsize))


def report(number: int) -> None:
    say(f"{REPORT}{number}")


def say(line: str) -> None:
    """Write to the launcher. If it is gone, go too; the log needs no closing to be whole."""
    try:
        os.write(sys.stdout.fileno(), f"{line}\n".encode(errors="replace"))
    except OSError:
        os._exit(1)
