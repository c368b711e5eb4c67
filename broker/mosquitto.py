"""Mosquitto's configuration, and its access control list."""

from collections.abc import Iterable
from typing import NamedTuple

from fusion_core.address import CA_FILE
from fusion_core.scenario.schema import MAX_AGENTS
from fusion_core.topics import Access

CONFIG_FILE, ACL_FILE, CRL_FILE = "mosquitto.conf", "acl", "crl.pem"
CERT_FILE, KEY_FILE = "broker.crt", "broker.key"

_MAX_PACKET = 2**23


class Grant(NamedTuple):
    """`user` and `comment` are each one line."""

    user: str
    access: Access
    comment: str


def acl(grants: Iterable[Grant]) -> str:
    """A block for each user. A `pattern` is shorter, but would hold for revoked users too."""
    return "\n".join(
        f"# {comment}\nuser {user}\n"
        + "".join(f"topic read {topic}\n" for topic in access.reads)
        + "".join(f"topic write {topic}\n" for topic in access.writes)
        for user, access, comment in grants
    )


def config(port: int, bind: str | None) -> str:
    listener = f"{port} {bind}" if bind else str(port)
    return f"""\
# Start Mosquitto in this folder: the paths are relative.

listener {listener}
cafile {CA_FILE}
certfile {CERT_FILE}
keyfile {KEY_FILE}
crlfile {CRL_FILE}

# A client is whoever its certificate says, and has only the topics that the ACL gives that name.
allow_anonymous false
require_certificate true
use_identity_as_username true
acl_file {ACL_FILE}

# Nagle's algorithm would add 40 ms to a round.
set_tcp_nodelay true

# The server's log is the only state, so there is no database here for a power cut to corrupt.
persistence false
persistent_client_expiration 1h

# Room for a party's largest message, and for the status of the largest fleet.
max_packet_size {_MAX_PACKET}

# For each client. The largest fleet may answer twice before the server reads.
max_queued_messages {2 * MAX_AGENTS}
max_queued_bytes {8 * _MAX_PACKET}
"""
