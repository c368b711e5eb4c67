"""The framing of a segment: a mark, the payload's length and CRC-32, and the payload.

A crash can leave half a frame, or zeros, at the end of a file. The mark lets a reader tell that
from damage in the middle: after a torn tail, no whole frame follows.
"""

import struct
from collections.abc import Iterator
from typing import BinaryIO
from zlib import crc32

_MARK = b"\xc1FF1"  # msgpack starts no value with 0xc1
_HEAD = struct.Struct("<4sII")
_CHUNK = 2**17  # bytes read at a time


class BrokenFrameError(Exception):
    """The bytes at `offset` are no frame. They are `torn` if no whole frame follows them."""

    def __init__(self, offset: int, *, torn: bool) -> None:
        self.offset = offset
        self.torn = torn


def frame(payload: bytes) -> bytes:
    return _HEAD.pack(_MARK, len(payload), crc32(payload)) + payload


def read_frames(file: BinaryIO, size: int) -> Iterator[list[bytes]]:
    """The payloads in the first `size` bytes, many at a time. A server may be adding more."""
    offset = 0
    while offset < size:
        payloads, length = _frames_at(file, offset, size)
        if not payloads:
            raise BrokenFrameError(offset, torn=not _frame_follows(file, offset, size))
        offset += length
        yield payloads


def _frames_at(file: BinaryIO, offset: int, size: int) -> tuple[list[bytes], int]:
    """The whole frames in the chunk that starts there, and how many bytes they take."""
    file.seek(offset)
    first = _HEAD.size + _HEAD.unpack(file.read(_HEAD.size).ljust(_HEAD.size))[1]
    if first > size - offset:
        return [], 0
    file.seek(offset)
    chunk = file.read(min(max(first, _CHUNK), size - offset))
    payloads, end = [], 0
    read_head, head_size, last_start = _HEAD.unpack_from, _HEAD.size, len(chunk) - _HEAD.size
    while end < last_start:
        mark, length, checksum = read_head(chunk, end)
        start = end + head_size
        payload = chunk[start : start + length]
        if mark != _MARK or not 0 < length == len(payload) or crc32(payload) != checksum:
            break
        payloads.append(payload)
        end = start + length
    return payloads, end


def _frame_follows(file: BinaryIO, offset: int, size: int) -> bool:
    file.seek(offset)
    rest = file.read(size - offset)
    position = 0
    while (position := rest.find(_MARK, position + 1)) > 0:
        if _frames_at(file, offset + position, size)[0]:
            return True
    return False
