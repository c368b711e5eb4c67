"""Reading one file of a run log."""

import logging
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

import msgspec

from fusion_core.errors import InputError
from fusion_core.files import LOG_SUFFIX
from fusion_core.runlog.frames import BrokenFrameError, read_frames
from fusion_core.runlog.records import FORMAT, Header, Round
from fusion_core.runlog.standing import Standing

logger = logging.getLogger("fleetfuse")

_NAME = re.compile(rf"segment-(\d+){re.escape(LOG_SUFFIX)}")
_ROUND = msgspec.msgpack.Decoder(Round)
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class _Version(msgspec.Struct):
    format: int


def segment_path(folder: Path, number: int) -> Path:
    return folder / f"segment-{number:06d}{LOG_SUFFIX}"


def segments_in(folder: Path) -> list["Segment"]:
    """In order."""
    names = (_NAME.fullmatch(path.name) for path in folder.glob("segment-*"))
    found = sorted((int(name[1]), folder / name[0]) for name in names if name)
    return [Segment(path, number, last=number == found[-1][0]) for number, path in found]


class Segment:
    """What is added to the file after it is first read is never seen, so each reading agrees."""

    def __init__(self, path: Path, number: int, *, last: bool) -> None:
        self.path = path
        self.number = number
        self._last = last
        self._size: int | None = None
        self.torn_at: int | None = None
        """Once the rounds are read, where an unfinished record starts, if there is one."""

    def is_stillborn(self) -> bool:
        """Whether the server stopped as it opened this segment."""
        return self._last and not self._first_payload()

    def header(self) -> Header:
        payload = self._first_payload()
        try:
            version = msgspec.msgpack.decode(payload, type=_Version).format
            if version > FORMAT:
                raise InputError(f"{self.path}: log format {version} needs a newer fleetfuse")
            return msgspec.msgpack.decode(payload, type=Header)
        except _UNREADABLE:
            raise InputError(f"{self.path}: the header is missing or damaged") from None

    def standing(self) -> Standing:
        """Before this segment's first round."""
        header = self.header()
        try:
            return Standing.of(header.scenario, header.checkpoint)
        except (ValueError, OverflowError):
            raise InputError(
                f"{self.path}: the log cannot start here; put the segments before it back"
            ) from None

    def rounds(self) -> Iterator[Round]:
        number, payloads = self.header().checkpoint.round, self._payloads()
        next(payloads)
        for payload in payloads:
            number += 1
            try:
                record = _ROUND.decode(payload)
            except _UNREADABLE as error:
                raise InputError(f"{self.path}: round {number:,} is damaged: {error}") from None
            if record.number != number:
                raise InputError(f"{self.path}: round {number:,} is missing")
            yield record

    def _first_payload(self) -> bytes:
        with closing(self._payloads()) as payloads:
            return next(payloads, b"")

    def _payloads(self) -> Generator[bytes]:
        try:
            if self._size is None:
                self._size = self.path.stat().st_size
            with self.path.open("rb") as file:
                yield from read_frames(file, self._size)
        except OSError as error:
            raise InputError(f"{self.path}: cannot read the file: {error.strerror}") from None
        except BrokenFrameError as broken:
            if not (broken.torn and self._last):
                raise InputError(
                    f"{self.path}: the log is damaged at byte {broken.offset:,}"
                ) from None
            if self.torn_at is None:
                self.torn_at = broken.offset
                notice = "%s: ignored an unfinished record at the end, from byte %d"
                logger.warning(notice, self.path, broken.offset)
