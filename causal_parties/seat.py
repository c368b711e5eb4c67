"""One party's place in one query, and the moves that the protocol's steps can make from it.

The steps are generators, so that they read from top to bottom, the same for the asker and for any
other party. A step yields a move, and `conversation` carries it out and sends the result back in.
"""

import logging
from collections.abc import Callable, Generator, Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any, TypeVar

from causal_parties.diagram import Variables
from causal_parties.messages import Body, Proceed, Step, StopError
from causal_parties.party import Party
from causal_parties.query import Query
from fusion_core.errors import listing, quote
from fusion_core.scenario.names import fold

logger = logging.getLogger("fleetfuse")


@dataclass(frozen=True)
class Call:
    """Send these requests to children. The result is their replies, by child."""

    requests: Mapping[str, Body]


@dataclass(frozen=True)
class Reply:
    """Answer the parent's request. The result is its next one."""

    body: Body


Result = TypeVar("Result")
Kind = TypeVar("Kind", bound=Body)

Steps = Generator[Call | Reply | None, Any, Result]
"""None is a pause in long work, in which the party can tell others that it is alive."""

DONE = Proceed("done")


class Seat:
    def __init__(self, party: Party, query: Query, timeout: float, parent: str | None) -> None:
        self.party = party
        self.query = query
        self.timeout = timeout
        self.parent = parent
        self.children = [neighbour for neighbour in party.shares if neighbour != parent]
        self.above: Variables = frozenset() if parent is None else party.shares[parent]
        """The variables shared with the parent."""
        self.request: Body | None = None
        """The parent's request that awaits our reply."""
        spelling = {fold(variable): variable for variable in party.visible}
        self.held = {n: spelling[fold(n)] for n in query.variables if fold(n) in spelling}
        """Our name for each of the query's variables that we hold and let a query name."""
        self.outcomes = self._own(query.outcomes)
        self.treated = self._own(query.treatments[0])
        self.given = self._own(query.given)

    def call(self, requests: Mapping[str, Body], kind: type[Kind]) -> Steps[dict[str, Kind]]:
        replies = (yield Call(requests)) if requests else {}
        for child in requests:
            self.require(isinstance(replies[child], kind), child)
        return {child: replies[child] for child in requests}

    def call_all(self, request: Callable[[str], Body], kind: type[Kind]) -> Steps[dict[str, Kind]]:
        return self.call({child: request(child) for child in self.children}, kind)

    def proceed(self, step: Step, kind: type[Kind]) -> Steps[dict[str, Kind]]:
        """Begin a step that the parent has asked for, by asking the children for it."""
        self.require(self.parent is None or self.request == Proceed(step), self.parent)
        return self.call_all(lambda _: Proceed(step), kind)

    def reply(self, body: Body) -> Steps[None]:
        if self.parent is not None:
            self.request = yield Reply(body)

    def requested(self, kind: type[Kind]) -> Kind:
        if not isinstance(self.request, kind):
            raise violation(self.party.name, self.parent)
        return self.request

    def shared(self, names: Iterable[str], neighbour: str | None) -> Variables:
        """Variables that a neighbour names, which must be among those shared with it."""
        found = frozenset(names)
        self.require(neighbour is not None and found <= self.party.shares[neighbour], neighbour)
        return found

    def require(self, condition: bool, neighbour: str | None) -> None:
        if not condition:
            raise violation(self.party.name, neighbour)

    def describe(self, variables: Set[str]) -> str:
        """Variables for a reason. Only the owner's own log learns the private ones."""
        public = frozenset(self.held.values()).union(*self.party.shares.values())
        shown = variables & public if self.party.shares else variables
        if hidden := variables - shown:
            logger.info(
                "%s: the private variables concerned: %s", self.query, listing(sorted(hidden))
            )
        parts = [listing(sorted(shown)), "private variables" if hidden else ""]
        return " and ".join(filter(None, parts))

    def _own(self, names: Iterable[str]) -> Variables:
        return frozenset(self.held[name] for name in names if name in self.held)


def violation(we: str, neighbour: str | None) -> StopError:
    return StopError(
        "run",
        f"party {quote(we)} cannot understand a message from {quote(neighbour)}; "
        "check that both run the same version of fleetfuse",
    )
