"""Appending rounds to a run log."""

import os
import threading
from collections.abc import Iterable
from io import BufferedWriter
from pathlib import Path
from typing import Self

import msgspec
from msgspec.structs import replace

from fusion_core.errors import RunError
from fusion_core.rules import Policy
from fusion_core.runlog.frames import frame
from fusion_core.runlog.records import FORMAT, Header, Provenance, Round
from fusion_core.runlog.segments import segment_path
from fusion_core.runlog.standing import Standing
from fusion_core.scenario import Scenario

_SEGMENT_ROUNDS = 50_000  # a restart reads the last segment, so this bounds its time


class LogWriter:
    """Writes new segments into an existing folder, and never touches one that is there.

    They are numbered from `first_segment`, and go on from `start`. Nothing is written before the
    first round. A round has reached the operating system when `append` returns, so it survives the
    death of this process. It survives a power cut after the next `sync`.
    """

    def __init__(
        self,
        folder: Path,
        scenario: Scenario,
        provenance: Provenance,
        start: Standing | None = None,
        *,
        first_segment: int = 1,
        segment_bytes: int = 2**26,
    ) -> None:
        self._folder = folder
        self._scenario = scenario
        self._provenance = provenance
        self._standing = (start or Standing.opening(scenario)).under(scenario)
        self._next_segment = first_segment
        self._segment_bytes = segment_bytes
        self._file: BufferedWriter | None = None
        self._encode = msgspec.msgpack.Encoder().encode
        self._syncing = threading.Lock()
        self._policy: Policy | None = None
        self._bytes_left = self._rounds_left = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._close_segment()
        except OSError as error:
            raise self._failure(error) from None

    def append(self, record: Round) -> None:
        self.extend((record,))

    def extend(self, records: Iterable[Round]) -> None:
        """As `append` for each, in far fewer calls to the operating system."""
        try:
            for record in records:
                if self._bytes_left <= 0 or self._rounds_left <= 0:
                    self._close_segment()
                    self._open_segment()
                same = record.policy == self._policy
                self._write(replace(record, policy=None) if same else record)
                self._policy = record.policy
                self._rounds_left -= 1
                self._standing.advance(record)
            if self._file is not None:
                self._file.flush()
        except OSError as error:
            raise self._failure(error) from None

    def set_period(self, period: float | None) -> None:
        """Of the rounds to come. A header holds it, so a change starts a segment."""
        if period != self._provenance.period:
            self._provenance, self._rounds_left = replace(self._provenance, period=period), 0

    def sync(self) -> None:
        """Wait for the disk. Another thread may call it, so that a slow card delays no round."""
        try:
            with self._syncing:
                if self._file is not None:
                    os.fsync(self._file.fileno())
        except OSError as error:
            raise self._failure(error) from None

    def _open_segment(self) -> None:
        path = segment_path(self._folder, self._next_segment)
        header = Header(FORMAT, self._scenario, self._provenance, self._standing.checkpoint())
        self._file = path.open("xb")
        try:
            self._write(header)
            self._file.flush()
        except OSError:
            path.unlink()  # or whoever makes room would archive the only good segment
            raise
        self._next_segment += 1
        self._bytes_left, self._rounds_left = self._segment_bytes, _SEGMENT_ROUNDS
        self._policy = None

    def _close_segment(self) -> None:
        with self._syncing:
            file, self._file = self._file, None
            if file is not None:
                with file:
                    file.flush()
                    os.fsync(file.fileno())

    def _write(self, record: Header | Round) -> None:
        assert self._file is not None
        self._bytes_left -= self._file.write(frame(self._encode(record)))

    def _failure(self, error: OSError) -> RunError:
        return RunError(f"{self._folder}: cannot write the log: {error.strerror}")
