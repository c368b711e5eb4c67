"""The framing of a segment: a mark, the payload's length and CRC-32, and the payload.

A crash can leave half a frame, or zeros, at the end of a file. The mark lets a reader tell that
from damage in the middle: after a torn tail, no whole frame follows.
"""

import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

_MARK = b"\xc1FF1"  # msgpack starts no value with 0xc1
_HEAD = struct.Struct("<4sII")


class BrokenFrameError(Exception):
    """The bytes at `offset` are no frame. They are `torn` if no whole frame follows them."""

    def __init__(self, offset: int, *, torn: bool) -> None:
        self.offset = offset
        self.torn = torn


def frame(payload: bytes) -> bytes:
    return _HEAD.pack(_MARK, len(payload), zlib.crc32(payload)) + payload


def read_frames(file: BinaryIO, size: int) -> Iterator[bytes]:
    """Each payload in the first `size` bytes. A server may be adding more meanwhile."""
    offset = 0
    while (payload := _read_frame(file, size - offset)) is not None:
        offset += _HEAD.size + len(payload)
        yield payload
    if offset < size:
        raise BrokenFrameError(offset, torn=not _frame_follows(file, offset, size))


def _read_frame(file: BinaryIO, room: int) -> bytes | None:
    head = file.read(_HEAD.size)
    if len(head) < _HEAD.size:
        return None
    mark, length, checksum = _HEAD.unpack(head)
    if mark != _MARK or not 0 < length <= room - _HEAD.size:
        return None
    payload = file.read(length)
    return payload if len(payload) == length and zlib.crc32(payload) == checksum else None


def _frame_follows(file: BinaryIO, offset: int, size: int) -> bool:
    file.seek(offset)
    rest = file.read(size - offset)
    position = 0
    while (position := rest.find(_MARK, position + 1)) > 0:
        file.seek(offset + position)
        if _read_frame(file, len(rest) - position) is not None:
            return True
    return False
