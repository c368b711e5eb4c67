"""The messages between neighbours.

The asker is the root of the tree of parties. A party sends numbered requests to its children, the
neighbours further from the asker, and each request has one reply. Messages are JSON, so that an
owner can read in the record exactly what left the site. Every variable that one names is shared
on that link or named in the query; a reason may also name variables shared on another link.
"""

from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from causal_parties.query import MAX_TIMEOUT, Query
from fusion_core.errors import InputError
from fusion_core.messages import MalformedError

VERSION = 1
MAX_NUMBERS = 40_000
"""In one table's message, which keeps it under 1 MB."""
MAX_BYTES = 2**22

Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Amount = Annotated[float, Meta(ge=0, le=1e300)]
Prose = Annotated[str, Meta(max_length=5_000)]
Mark = Literal["ancestor", "needed", "linked"]
Step = Literal["identify", "compare", "support", "estimate", "done"]
Cause = Literal["not-identifiable", "unsupported-split", "insufficient-data", "input", "run"]


class Body(Struct, frozen=True, tag=str.lower, tag_field="kind"):
    pass


class Counts(Struct, frozen=True):
    variables: list[str]
    counts: list[Amount]


class Terms(Struct, frozen=True):
    """What one end of a link takes the shared variables to be."""

    variables: list[str]
    arrows: list[tuple[str, str]]
    confounded: list[tuple[str, str]]
    values: dict[str, list[str]] | None
    """In the order of this link's tables. None without data."""
    edges: dict[str, list[float]]


class Open(Body, frozen=True):
    query: Query
    timeout: Annotated[float, Meta(gt=0, le=MAX_TIMEOUT)]
    terms: Terms


class Opened(Body, frozen=True):
    """From a child that agrees to the terms, for itself and the parties beyond it."""

    reaches: list[tuple[str, str]]
    """Which shared variables lead to which."""
    offers: dict[str, list[str]]
    """The query's variables that are held there and not shared here, with an outcome's values."""
    lacking: list[str]
    """The parties without data."""


class Marginals(Body, frozen=True):
    tables: list[Counts]


class Order(Body, frozen=True):
    """A causal order of the shared ancestors of the query. The reply is `Claims`."""

    variables: list[str]


class Marks(Body, frozen=True):
    """Request and reply: the shared variables that have the mark so far."""

    mark: Mark
    variables: list[str]


class Claims(Body, frozen=True):
    """The shared variables whose c-component with its parents reaches beyond the shared ones."""

    variables: list[str]


class Proceed(Body, frozen=True):
    """Asks for the next step's reply, or replies that a step is done."""

    step: Step


class Resample(Body, frozen=True):
    seed: Count
    first: Count
    replicates: Annotated[int, Meta(ge=1, le=MAX_NUMBERS)]


class Table(Body, frozen=True):
    """Numbers (replicates, treatments, *shared, *outcomes) in row order; null is undefined."""

    shared: list[str]
    outcomes: list[str]
    numbers: Sequence[Amount | None]
    gap: Prose | None = None
    """Why some numbers are undefined."""
    batch: Annotated[int, Meta(ge=1, le=MAX_NUMBERS)] = 1
    """How many replicates one request may ask for."""


class Working(Body, frozen=True):
    """Answers a repeated request whose reply is not ready."""


class Stop(Body, frozen=True):
    """In place of any reply: the query ends with this verdict or error."""

    cause: Cause
    reason: Prose


class Close(Body, frozen=True):
    """The query is over. It has no reply."""


Message = (
    Open
    | Opened
    | Marginals
    | Order
    | Marks
    | Claims
    | Proceed
    | Resample
    | Table
    | Working
    | Stop
    | Close
)


class Envelope(Struct, frozen=True):
    """The same in every version, so that a party can always say that it does not understand."""

    version: int
    query: Annotated[str, Meta(pattern="^[0-9a-f]{1,32}$")]
    number: Count
    reply: bool
    body: msgspec.Raw


_ENVELOPE = msgspec.json.Decoder(Envelope)
_BODY: msgspec.json.Decoder[Body] = msgspec.json.Decoder(Message)
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError, InputError)


def seal(query: str, number: int, body: Body, *, reply: bool) -> bytes:
    encoded = msgspec.Raw(msgspec.json.encode(body))
    return msgspec.json.encode(Envelope(VERSION, query, number, reply, encoded))


def read_envelope(payload: bytes) -> Envelope:
    try:
        return _ENVELOPE.decode(payload)
    except _UNREADABLE:
        raise MalformedError from None


def read_body(envelope: Envelope) -> Body:
    if envelope.version != VERSION or len(envelope.body) > MAX_BYTES:
        raise MalformedError
    try:
        return _BODY.decode(envelope.body)
    except _UNREADABLE:
        raise MalformedError from None


class StopError(Exception):
    """Ends a query. The reason goes to the asker, so it names no private variable or value."""

    def __init__(self, cause: Cause, reason: str) -> None:
        line = "".join(c if c.isprintable() else " " for c in reason[:5_000])
        super().__init__(line)
        self.stop = Stop(cause, line)
