"""Where a broker is, and how to log in to it."""

import os
import ssl
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Self, TypedDict, Unpack
from urllib.parse import unquote, urlsplit

from fusion_core.errors import InputError
from fusion_core.files import open_text

LOOPBACK = "127.0.0.1"

CA_FILE, CERT_FILE, KEY_FILE = "ca.crt", "client.crt", "client.key"
"""What a folder of credentials holds."""

_DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}


class Login(TypedDict, total=False):
    """Whom to trust, and how to prove who we are."""

    credentials: str | os.PathLike[str] | None
    """A folder that stands for `ca`, `cert` and `key`."""
    ca: str | os.PathLike[str] | None
    """The broker's authority, in place of the system's."""
    cert: str | os.PathLike[str] | None
    key: str | os.PathLike[str] | None
    user: str | None
    password: str | None
    password_file: str | os.PathLike[str] | None


def check_keywords(login: Login) -> None:
    """`**login` takes any keyword, so a misspelt one would pass unseen."""
    if unknown := login.keys() - Login.__annotations__:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    tls: bool = False
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    ca: str | None = None
    cert: str | None = None
    key: str | None = None

    @classmethod
    def of(cls, url: str, **login: Unpack[Login]) -> Self:
        """Every file is read here, so that a mistake shows before the first connection."""
        check_keywords(login)
        address = cls.parse(url)
        user, password = login.get("user") or address.user, login.get("password")
        if password_file := login.get("password_file"):
            with open_text(Path(password_file), most_mib=1) as file:
                password = file.readline().rstrip("\n")
        password = address.password or password
        if password and not user:
            raise InputError("a password needs a user name; give --user")

        folder = login.get("credentials")
        given = {CA_FILE: login.get("ca"), CERT_FILE: login.get("cert"), KEY_FILE: login.get("key")}
        paths = [path or (folder and Path(folder, name)) for name, path in given.items()]
        ca, cert, key = (os.fspath(path) if path else None for path in paths)
        if any(paths) and not address.tls:
            raise InputError(f"{address} is not encrypted; certificates need an mqtts:// URL")
        if key and not cert:
            raise InputError("a key needs its certificate; give --cert")
        address = replace(address, user=user, password=password, ca=ca, cert=cert, key=key)
        if address.tls:
            address.tls_context()
        return address

    @classmethod
    def parse(cls, url: str) -> Self:
        # The message leaves the URL out, because it may hold a password.
        malformed = InputError("the broker's URL must be mqtt://host:port or mqtts://host:port")
        try:
            parts = urlsplit(url.strip())
            port = _DEFAULT_PORTS[parts.scheme] if parts.port is None else parts.port
            host = (parts.hostname or "").encode("idna").decode()
        except (KeyError, ValueError):
            raise malformed from None
        if parts.scheme not in _DEFAULT_PORTS or not host or not port or parts.path.strip("/"):
            raise malformed
        user, password = (part and unquote(part) for part in (parts.username, parts.password))
        return cls(host, port, parts.scheme == "mqtts", user, password)

    def tls_context(self) -> ssl.SSLContext:
        """It always verifies the broker's certificate and host name."""
        return _tls_context(self.ca, self.cert, self.key)

    def __str__(self) -> str:
        """The URL, without the login."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"


@cache  # many agents in one process share it
def _tls_context(ca: str | None, cert: str | None, key: str | None) -> ssl.SSLContext:
    for path in filter(None, (ca, cert, key)):
        with open_text(Path(path), most_mib=4):  # OpenSSL would not say which file it cannot read
            pass
    try:
        context = ssl.create_default_context(cafile=ca)
    except ssl.SSLError:
        raise InputError(f"{ca}: the file holds no certificate in PEM form") from None
    try:
        if cert is not None:
            context.load_cert_chain(cert, key, password="")  # or it would prompt for one
    except ssl.SSLError:
        raise InputError(
            f"{cert} and {key or cert} are not a certificate and its unencrypted key in PEM form"
        ) from None
    return context
