"""The messages between agents and the server.

Each is a msgpack array: a tag that holds its kind and version, then its fields in order. A belief
is packed little-endian float64 logs. An *epoch* is a random id of one start of the server, and a
*life* of one joining of an agent. In lockstep, an agent's *turn* is the next round in which it will
speak, or None if it never will; it lets a round close as soon as everyone due has answered.
"""

import os
from typing import Annotated, TypeVar

import msgspec

from fusion_core.arrays import FLOAT, Floats, unpack
from fusion_core.node import Publication
from fusion_core.rules import Protocol

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]
Kind = TypeVar("Kind")

MIN_PERIOD, MAX_PERIOD = 1e-4, 86_400

_MAX_BYTES = 2**20  # a welcome with the most hypotheses, and the longest names, takes less
_MAX_LOG_BELIEF = 1e100  # far above any real belief, and far below an overflow when pooled


class Message(msgspec.Struct, frozen=True, array_like=True):
    def on(self, topic: str) -> Publication:
        return Publication(topic, msgspec.msgpack.encode(self))


class Hello(Message, frozen=True, tag="hello.1"):
    """An agent asks to join, and repeats this until it is answered."""

    life: Count
    turn: Count | None = None


class Uplink(Message, frozen=True, tag="uplink.1"):
    """An agent's belief. `anchor` is the last round whose fused belief it builds on."""

    epoch: Count
    life: Count
    round: Count
    anchor: Count
    belief: bytes
    turn: Count | None = None


class Welcome(Message, frozen=True, tag="welcome.1", omit_defaults=True):
    """The last three fields belong to real-time rounds."""

    epoch: Count
    life: Count
    protocol: Protocol
    hypotheses: tuple[str, ...]
    forgetting: Annotated[float, msgspec.Meta(ge=0, le=1)]
    period: Annotated[float, msgspec.Meta(ge=0, le=MAX_PERIOD)] = 0.0
    round: Count = 0
    """The first in which this agent has not voted."""
    heard: Count = 0
    """The last in which it has."""


class Refusal(Message, frozen=True, tag="refusal.1"):
    life: Count
    reason: Annotated[str, msgspec.Meta(pattern=r"^[^\x00-\x1f\x7f-\x9f]{0,500}\Z")]


class Start(Message, frozen=True, tag="start.1"):
    """A server is waiting for its agents before round 1."""

    epoch: Count


class Call(Message, frozen=True, tag="call.1"):
    """A round is open. `belief` is the last fused belief, withheld under the symmetric protocol."""

    epoch: Count
    round: Count
    belief: bytes | None


class Downlink(Message, frozen=True, tag="downlink.1", omit_defaults=True):
    """Under the symmetric protocol, a round's fused belief for one of its contributors."""

    epoch: Count
    round: Count
    belief: bytes
    life: Count | None = None
    """In real time, whose uplink it answers, since two lives may have spoken in one round."""


class End(Message, frozen=True, tag="end.1"):
    epoch: Count


class MalformedError(Exception):
    """A peer sent something that is not a message of this protocol."""


_FROM_AGENT: msgspec.msgpack.Decoder[Message] = msgspec.msgpack.Decoder(Hello | Uplink)
_FROM_SERVER: msgspec.msgpack.Decoder[Message] = msgspec.msgpack.Decoder(
    Welcome | Refusal | Start | Call | Downlink | End
)


def random_id() -> int:
    """A fresh epoch or life."""
    return int.from_bytes(os.urandom(4))


def from_agent(payload: bytes) -> Message:
    return decode(_FROM_AGENT, payload)


def from_server(payload: bytes) -> Message:
    return decode(_FROM_SERVER, payload)


def read_belief(packed: bytes | None, hypotheses: int) -> Floats:
    """A belief from a message, if it has the right length and is finite."""
    if packed is None or len(packed) != hypotheses * FLOAT.itemsize:
        raise MalformedError
    belief = unpack(packed)
    if not sum(map(abs, belief.tolist())) <= _MAX_LOG_BELIEF:  # NaN fails this too
        raise MalformedError
    return belief


def decode(
    decoder: msgspec.msgpack.Decoder[Kind] | msgspec.json.Decoder[Kind],
    payload: bytes,
    most_bytes: int = _MAX_BYTES,
) -> Kind:
    if len(payload) > most_bytes:
        raise MalformedError
    try:
        return decoder.decode(payload)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise MalformedError from None
