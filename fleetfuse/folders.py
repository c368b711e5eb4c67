"""The folder that a run is logged in."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from fusion_core.errors import InputError, RunError


def fresh_folder(name: str) -> Path:
    """Where a run goes when the user names no place."""
    return Path("runs", f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")


def check_unused(folder: Path) -> None:
    try:
        if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} exists, and a run never overwrites; choose another --out")
    except OSError as error:
        raise InputError(f"{folder}: cannot use the folder: {error.strerror}") from None


@contextmanager
def created(folder: Path) -> Iterator[None]:
    """Make the folder, and take it away again if the run fails before it logs anything."""
    existed = os.path.lexists(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot create the folder: {error.strerror}") from None
    try:
        yield
    finally:
        if not existed:
            with suppress(OSError):
                folder.rmdir()  # fails unless it is empty


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A place to write a run, whose files move into `folder` once all has gone well."""
    check_unused(folder)
    with created(folder):
        try:
            with TemporaryDirectory(prefix=".part-", dir=folder) as draft:
                yield Path(draft)
                for path in sorted(Path(draft).iterdir()):
                    path.rename(folder / path.name)
        except OSError as error:
            raise RunError(f"{folder}: cannot write the run: {error.strerror}") from None
