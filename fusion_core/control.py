"""The messages between the server and its operators. They are JSON, for any tool to read."""

from typing import Literal

import msgspec

from fusion_core.decision import Decision
from fusion_core.messages import Count, decode
from fusion_core.node import Publication
from fusion_core.rules import Protocol

_MAX_STATUS_BYTES = 2**24

Stage = Literal["listening", "gathering", "running"]
"""A server listens for another one, then waits for its agents, and then calls rounds."""


class Notice(msgspec.Struct, frozen=True):
    def on(self, topic: str) -> Publication:
        return Publication(topic, msgspec.json.encode(self))


class AgentStatus(msgspec.Struct, frozen=True, omit_defaults=True):
    """Counts are since the server started."""

    name: str
    silent_for: float | None
    """Seconds since anything came from the agent, or None if nothing has."""
    participation: float
    """Over about the last hundred rounds."""
    fused: int
    late: int
    delay: float | None = None
    """Seconds from a call to its uplink; nine in ten of the recent ones took no longer."""
    struggling: bool = False
    """It keeps missing the deadline."""
    conflict: bool = False
    """Two agents have used this name at once, within the last hour."""
    pinned: bool = False
    aside: bool = False


class Claim(Notice, frozen=True):
    """The part of a status by which two servers settle who drives the fleet."""

    epoch: Count
    stage: Stage
    started: float
    rival: Count | None
    """The epoch of another server, when this status answers that one's."""


class Status(Claim, frozen=True):
    protocol: Protocol
    period: float
    guard: bool
    latest: Decision
    messages: dict[str, int]
    agents: list[AgentStatus]
    strangers: list[str]
    """The last few names that asked to join, but are not in the scenario."""
    suggested_period: float | None


class Request(Notice, frozen=True):
    """An intervention. Only the server of this epoch obeys it, and only once for each id."""

    epoch: Count
    id: Count
    pin: dict[str, str | list[float]] = {}
    """For each agent, "uniform" or a probability for each hypothesis."""
    release: list[str] = []


class Reply(Notice, frozen=True):
    id: Count
    round: int | None = None
    """The first that was fused, and logged, under the intervention."""
    error: str | None = None


_CLAIM, _STATUS = msgspec.json.Decoder(Claim), msgspec.json.Decoder(Status)
_REQUEST, _REPLY = msgspec.json.Decoder(Request), msgspec.json.Decoder(Reply)


def read_claim(payload: bytes) -> Claim:
    return decode(_CLAIM, payload, _MAX_STATUS_BYTES)


def read_status(payload: bytes) -> Status:
    return decode(_STATUS, payload, _MAX_STATUS_BYTES)


def read_request(payload: bytes) -> Request:
    return decode(_REQUEST, payload)


def read_reply(payload: bytes) -> Reply:
    return decode(_REPLY, payload)
