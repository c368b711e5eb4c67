"""Where a broker is, and how to log in to it."""

from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, urlsplit

from fusion_core.errors import InputError

LOOPBACK = "127.0.0.1"

_DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    tls: bool = False
    user: str | None = None
    password: str | None = field(default=None, repr=False)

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

    def __str__(self) -> str:
        """The URL, without the login."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"
