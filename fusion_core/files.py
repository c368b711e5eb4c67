"""Opening users' text files, with errors that they can act on and without losing their work."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import BinaryIO, TextIO

from fusion_core.errors import InputError, RunError

LOG_SUFFIX = ".fflog"


@contextmanager
def open_text(path: Path, *, most_mib: int) -> Iterator[TextIO]:
    """Open a UTF-8 file for reading."""
    try:
        if path.stat().st_size > most_mib * 2**20:
            raise InputError(f"{path}: the file is larger than the limit of {most_mib:,} MiB")
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{path}: the file is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: cannot read the file: {error.strerror}") from None


def check_writable(path: Path, *, force: bool) -> None:
    if not os.path.lexists(path):
        return
    if not path.is_file():
        raise InputError(f"{path}: this is not a plain file; choose another name")
    if path.suffix == LOG_SUFFIX:
        raise InputError(f"{path}: this is part of a run's log; choose another name")
    if not force:
        raise InputError(f"{path}: the file exists; choose another name, or pass --force")


@contextmanager
def create_text(path: Path, *, force: bool) -> Iterator[TextIO]:
    """As `create_bytes`, in UTF-8."""
    with create_bytes(path, force=force) as raw, TextIOWrapper(raw, "utf-8", newline="") as file:
        yield file


@contextmanager
def create_bytes(path: Path, *, force: bool) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all, and replaces one only by `force`."""
    check_writable(path, force=force)
    draft = path.with_name(f".fleetfuse-{os.urandom(6).hex()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"{path}: cannot create the file: {error.strerror}") from None
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    except OSError as error:
        raise RunError(f"{path}: cannot write the file: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)
