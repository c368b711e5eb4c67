"""Appending rounds to a new run log."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedWriter
from pathlib import Path
from typing import Self

import msgspec

from fusion_core.arrays import pack
from fusion_core.errors import RunError
from fusion_core.rules import Policy, uniform
from fusion_core.runlog.frames import frame
from fusion_core.runlog.records import FORMAT, SEGMENT_NAME, Checkpoint, Header, Provenance, Round
from fusion_core.scenario import Scenario

_SYNC_SECONDS = 0.5


class LogWriter:
    """Writes into an existing, empty folder.

    A round has reached the operating system when `append` returns, so it survives the death of
    this process. It survives a power cut after the next `sync`.
    """

    def __init__(
        self,
        folder: Path,
        scenario: Scenario,
        provenance: Provenance,
        *,
        segment_bytes: int = 2**26,
    ) -> None:
        self._folder = folder
        self._scenario = scenario
        self._provenance = provenance
        self._segment_bytes = segment_bytes
        self._segments = self._written = 0
        self._policy: Policy | None = None
        self._fused = pack(uniform(len(scenario.hypotheses)))
        self._synced = time.monotonic()
        self._file: BufferedWriter | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._reporting_failure():
            self._close_segment()

    def append(self, record: Round) -> None:
        with self._reporting_failure():
            if self._file is None or self._written >= self._segment_bytes:
                self._close_segment()
                self._open_segment(Checkpoint(record.number - 1, self._fused))
            if record.policy == self._policy:
                self._written += self._write(msgspec.structs.replace(record, policy=None))
            else:
                self._written += self._write(record)
            self._policy, self._fused = record.policy, record.fused

    def sync(self) -> None:
        """Flush to the disk, unless that was done a moment ago. Call it several times a second."""
        if self._file and time.monotonic() - self._synced >= _SYNC_SECONDS:
            self._synced = time.monotonic()
            with self._reporting_failure():
                os.fsync(self._file.fileno())

    def _open_segment(self, checkpoint: Checkpoint) -> None:
        self._segments += 1
        self._file = (self._folder / SEGMENT_NAME.format(self._segments)).open("xb")
        self._write(Header(FORMAT, self._scenario, self._provenance, checkpoint))
        self._written = 0
        self._policy = None

    def _close_segment(self) -> None:
        if self._file and not self._file.closed:
            with self._file:
                os.fsync(self._file.fileno())

    def _write(self, record: Header | Round) -> int:
        assert self._file is not None
        written = self._file.write(frame(msgspec.msgpack.encode(record)))
        self._file.flush()
        return written

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunError(f"{self._folder}: cannot write the log: {error.strerror}") from None
