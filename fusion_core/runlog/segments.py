"""Reading one file of a run log."""

import logging
import re
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TypeVar

import msgspec

from fusion_core.errors import InputError, listing
from fusion_core.files import LOG_SUFFIX
from fusion_core.runlog.frames import BrokenFrameError, read_frames
from fusion_core.runlog.records import FORMAT, Checkpoint, Header, Provenance, Round
from fusion_core.runlog.standing import Standing

logger = logging.getLogger("fleetfuse")

_NAME = re.compile(rf"segment-(\d+){re.escape(LOG_SUFFIX)}")
_ROUND = msgspec.msgpack.Decoder(Round)
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class _Version(msgspec.Struct):
    format: int


class Opening(msgspec.Struct):
    """The parts of a header that may differ from one segment of a run to the next."""

    provenance: Provenance
    checkpoint: Checkpoint


_Front = TypeVar("_Front", Header, Opening)


def segment_path(folder: Path, number: int) -> Path:
    return folder / f"segment-{number:06d}{LOG_SUFFIX}"


def segments_in(folder: Path) -> list["Segment"]:
    """In order."""
    names = (_NAME.fullmatch(path.name) for path in folder.glob("segment-*"))
    found = sorted((int(name[1]), folder / name[0]) for name in names if name)
    return [Segment(path, number, last=number == found[-1][0]) for number, path in found]


def segments_of(run: Path) -> list["Segment"]:
    """Those of a run that a user names, by its folder or by one of its files."""
    try:
        if run.suffix == LOG_SUFFIX and run.is_file():
            if len(segments_in(run.parent)) > 1:
                logger.warning("%s is read by itself; its folder holds the whole run", run)
            return [Segment(run, 1, last=True)]
        if segments := segments_in(run):
            return segments
        inner = sorted(str(path) for path in run.iterdir() if segments_in(path))
    except NotADirectoryError:
        raise InputError(f"{run} is not a run log; give the folder that a run wrote") from None
    except OSError as error:
        raise InputError(f"{run}: cannot read the run: {error.strerror}") from None
    mend = f"choose from {listing(inner, most=3)}" if inner else "give the folder that a run wrote"
    raise InputError(f"{run} holds no run log; {mend}")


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
        return self._front(Header)

    def opening(self) -> Opening:
        return self._front(Opening)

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
        return chain.from_iterable(self.batches())

    def batches(self) -> Iterator[list[Round]]:
        """The rounds, many at a time."""
        number = self.opening().checkpoint.round
        for index, payloads in enumerate(self._payloads(number)):
            records: list[Round] = []
            try:
                records.extend(map(_ROUND.decode, payloads if index else payloads[1:]))
            except _UNREADABLE as error:
                damaged = number + len(records) + 1
                raise InputError(f"{self.path}: round {damaged:,} is damaged: {error}") from None
            for record in records:
                number += 1
                if record.number != number:
                    raise InputError(f"{self.path}: round {number:,} is missing")
            if records:
                yield records

    @cached_property
    def last_round(self) -> int:
        """The last before any damage, which is left for whoever reads that far to report."""
        number = 0
        with suppress(InputError):
            number = self.opening().checkpoint.round - 1  # the header is no round
            for payloads in self._payloads():
                number += len(payloads)
        return number

    def _front(self, kind: type[_Front]) -> _Front:
        if not (payload := self._first_payload()):
            raise InputError(f"{self.path}: the file is empty, or ends inside its header")
        try:
            version = msgspec.msgpack.decode(payload, type=_Version).format
            if version > FORMAT:
                raise InputError(f"{self.path}: log format {version} needs a newer fleetfuse")
            return msgspec.msgpack.decode(payload, type=kind)
        except _UNREADABLE:
            raise InputError(f"{self.path}: the header is damaged") from None

    def _first_payload(self) -> bytes:
        with closing(self._payloads()) as payloads:
            return next(payloads, [b""])[0]

    def _payloads(self, start: int = 0) -> Generator[list[bytes]]:
        """`start` is the round before this segment's first."""
        count = 0
        try:
            if self._size is None:
                self._size = self.path.stat().st_size
            with self.path.open("rb") as file:
                for payloads in read_frames(file, self._size):
                    count += len(payloads)
                    yield payloads
        except OSError as error:
            raise InputError(f"{self.path}: cannot read the file: {error.strerror}") from None
        except BrokenFrameError as broken:
            if not (broken.torn and self._last):
                place = f", after round {start + count - 1:,}" if count else ""
                cause = "; the file seems cut short, so copy it again" if broken.torn else ""
                raise InputError(
                    f"{self.path}: the log is damaged at byte {broken.offset:,}{place}{cause}"
                ) from None
            if self.torn_at is None:
                self.torn_at = broken.offset
                notice = "%s: ignored an unfinished record at the end, from byte %d"
                logger.warning(notice, self.path, broken.offset)
