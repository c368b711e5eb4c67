"""A deployment's folder, written so that nothing is lost, exposed or left in part.

Each file appears whole, and for its owner alone. A text file opens with a checksum, which tells our
own from an edited one. That, like an old key, is set aside before its place is taken.
"""

import hashlib
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from fleetfuse.deploy.register import Register
from fusion_core.errors import InputError, RunError
from fusion_core.files import create_bytes

logger = logging.getLogger("fleetfuse")

AUTHORITY = "authority"

_REGISTER = f"{AUTHORITY}/register.json"
_LOCK = ".fleetfuse.lock"
_PATIENCE_SECONDS = 60


def as_root() -> bool:
    return sys.platform != "win32" and os.geteuid() == 0


class Store:
    """Its methods take paths inside the folder, with forward slashes."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.changed: set[str] = set()
        """The folders in which a file is new or different."""

    def has(self, name: str) -> bool:
        return (self.root / name).exists()

    def read(self, name: str) -> bytes:
        return (self.root / name).read_bytes()

    def register(self) -> Register | None:
        """None if the folder is yet to be made, or is empty."""
        if self.has(_REGISTER):
            try:
                return msgspec.json.decode(self.read(_REGISTER), type=Register)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise InputError(
                    f"{self.root / _REGISTER}: {error}; restore the file from a backup"
                ) from None
        ours = (self.root / _LOCK, self.root / AUTHORITY)
        if self.root.exists() and any(path not in ours for path in self.root.iterdir()):
            raise InputError(
                f"{self.root} holds other files, and no {_REGISTER}; choose another folder"
            )
        return None

    def save(self, register: Register) -> None:
        self.put(_REGISTER, msgspec.json.format(msgspec.json.encode(register)) + b"\n")

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with FileLock(self.root / _LOCK, timeout=_PATIENCE_SECONDS):
                _inherit_owner(self.root / _LOCK)
                yield
        except Timeout:
            raise RunError(f"{self.root}: another command is writing this folder") from None

    def folder(self, name: str) -> None:
        """Make it, and the folders above it, for their owner alone."""
        if not (path := self.root / name).is_dir():
            self.folder(name.rpartition("/")[0])
            path.mkdir(mode=0o700)
            _inherit_owner(path)

    def put(self, name: str, content: bytes) -> None:
        """For a file that can be made again."""
        if self._held(name) != content:
            self._write(name, content)

    def put_key(self, name: str, content: bytes) -> None:
        if self.has(name):
            self._set_aside(name)
        self._write(name, content)

    def put_text(self, name: str, text: str) -> None:
        """For a format in which # starts a comment."""
        old, new = self._held(name), _signed(text.encode())
        if old == new:
            return
        if old is not None and _signed(old.partition(b"\n")[2]) != old:
            place = self._set_aside(name)
            logger.warning("%s was edited, and is written anew; yours is now %s", name, place)
        self._write(name, new)

    def _held(self, name: str) -> bytes | None:
        path = self.root / name
        return path.read_bytes() if path.is_file() else None

    def _write(self, name: str, content: bytes) -> None:
        parent = name.rpartition("/")[0]
        if parent not in self.changed:
            self.folder(parent)
        with create_bytes(self.root / name, force=True) as file:
            draft = Path(file.name)
            draft.chmod(0o600)
            _inherit_owner(draft)
            file.write(content)
            if parent == AUTHORITY:  # all else can be made again from this
                file.flush()
                os.fsync(file.fileno())
        self.changed.add(parent)

    def _set_aside(self, name: str) -> Path:
        place = next(p for n in count(1) if not self.has(p := f"set-aside/{name}.{n}"))
        self.folder(place.rpartition("/")[0])
        return (self.root / name).rename(self.root / place)


@contextmanager
def opened(root: Path) -> Iterator[Store]:
    try:
        yield Store(root)
    except OSError as error:
        raise InputError(f"{error.filename or root}: cannot use it: {error.strerror}") from None


def _signed(body: bytes) -> bytes:
    checksum = hashlib.sha256(body).hexdigest()[:8]
    return f"# Written by fleetfuse, which will write it again ({checksum}).\n".encode() + body


def _inherit_owner(path: Path) -> None:
    """What root writes goes to the folder's owner, so that a service there can still read it."""
    if as_root():
        parent = path.parent.stat()
        os.chown(path, parent.st_uid, parent.st_gid, follow_symlinks=False)
