"""Carrying one query's steps over links that may lose, repeat and reorder messages.

A parent numbers its requests to each child, and repeats one until the reply comes. A child acts
on each number once. To a repeat it sends its reply again, or `Working` while it has none, so a
long computation further down is not taken for silence, and a silent party is named by its own
neighbour. Silence is counted in repeats and not by the clock, so our own delays blame nobody.
"""

import logging
import math
from dataclasses import dataclass
from typing import Generic

from causal_parties import messages
from causal_parties.factors import MAX_CELLS, MAX_WORK, TooLargeError
from causal_parties.messages import Body, Close, Envelope, Stop, StopError, Working
from causal_parties.seat import Call, Reply, Result, Seat, Steps, violation
from fusion_core.errors import quote
from fusion_core.messages import MalformedError

logger = logging.getLogger("fleetfuse")

REPEAT_SECONDS = 0.5

Letter = tuple[str, bytes]
"""A neighbour, and a payload for it."""


@dataclass
class _Request:
    payload: bytes
    repeats: int = 0


class Conversation(Generic[Result]):
    def __init__(self, query_id: str, seat: Seat, steps: Steps[Result], now: float) -> None:
        self.query_id = query_id
        self.seat = seat
        self.result: Result | Stop | None = None
        """Set once the steps have ended."""
        self.wake_at = now
        self.heard_at = now
        """When the parent last spoke."""
        self._steps = steps
        self._numbers = dict.fromkeys(seat.children, -1)
        self._awaited: dict[str, _Request] = {}
        self._replies: dict[str, Body] = {}
        self._serving = 0
        self._reply: bytes | None = None
        self._replied_at = now

    def tick(self, now: float) -> list[Letter]:
        if now < self.wake_at:
            return []
        if not self._awaited:
            return self._advance(None, now)
        self.wake_at = now + REPEAT_SECONDS
        for child, request in self._awaited.items():
            request.repeats += 1
            if request.repeats > max(1, self.seat.timeout / REPEAT_SECONDS):
                return self._end(self._silence(child), now)
        return [(child, request.payload) for child, request in self._awaited.items()]

    def on_reply(self, child: str, envelope: Envelope, now: float) -> list[Letter]:
        if child not in self._awaited or envelope.number != self._numbers[child]:
            return []
        body = self._read(child, envelope)
        if isinstance(body, Working):
            self._awaited[child].repeats = 0
            return []
        if isinstance(body, Stop):
            return self._end(body, now)
        del self._awaited[child]
        self._replies[child] = body
        return [] if self._awaited else self._advance(self._replies, now)

    def on_request(self, sender: str, envelope: Envelope, now: float) -> list[Letter]:
        we = self.seat.party.name
        if sender != self.seat.parent:
            reason = (
                f"the parties form a loop, which the link between {quote(sender)} and {quote(we)} "
                "closes; they must form a tree, so drop a link and share its variables on the rest"
            )
            return [refusal(sender, envelope, Stop("input", reason))]
        self.heard_at = now
        if envelope.number < self._serving:
            return []
        if envelope.number == self._serving:
            if self._reply is None:
                return [(sender, self._seal(self._serving, Working(), reply=True))]
            if now - self._replied_at < REPEAT_SECONDS / 2:  # the repeat crossed our reply
                return []
            self._replied_at = now
            return [(sender, self._reply)]
        if envelope.number > self._serving + 1 or self._reply is None or self.result is not None:
            return [refusal(sender, envelope, forgotten(we))]
        self._serving, self._reply = envelope.number, None
        body = self._read(sender, envelope)
        return self._end(body, now) if isinstance(body, Stop) else self._advance(body, now)

    def close(self) -> list[Letter]:
        """Let the children forget the query. If this is lost, they do so in time."""
        self._steps.close()
        self._awaited, self.wake_at = {}, math.inf
        numbers, self._numbers = self._numbers, {}
        return [
            (child, self._seal(n + 1, Close(), reply=False))
            for child, n in numbers.items()
            if n >= 0
        ]

    def _advance(self, result: object, now: float) -> list[Letter]:
        we = quote(self.seat.party.name)
        try:
            move = self._steps.send(result)
        except StopIteration as end:
            self.result = end.value
            return self.close()
        except StopError as error:
            return self._end(error.stop, now)
        except TooLargeError as error:
            variables = self.seat.describe(
                self.seat.party.diagram.variables.intersection(error.args)
            )
            reason = (
                f"party {we} would need a table of {variables}, which passes the limit of "
                f"{MAX_CELLS:,} cells in one table or {MAX_WORK:,} in all; use fewer values or "
                "wider bins, or a diagram with fewer parents and smaller groups joined by <->"
            )
            return self._end(Stop("input", reason), now)
        except Exception:
            if self.seat.parent is None:
                raise
            # The error's own text may hold anything, so it stays here.
            logger.exception("a query failed")
            return self._end(Stop("run", f"party {we} failed; its own log says why"), now)
        return self._carry_out(move, now)

    def _carry_out(self, move: Call | Reply | None, now: float) -> list[Letter]:
        if move is None:
            self.wake_at = now
            return []
        if isinstance(move, Reply):
            self.wake_at = math.inf
            return self._answer(move.body, now)
        self._replies, self.wake_at = {}, now + REPEAT_SECONDS
        for child, body in move.requests.items():
            self._numbers[child] += 1
            self._awaited[child] = _Request(self._seal(self._numbers[child], body, reply=False))
        return [(child, request.payload) for child, request in self._awaited.items()]

    def _answer(self, body: Body, now: float) -> list[Letter]:
        if self.seat.parent is None:
            return []
        self._reply, self._replied_at = self._seal(self._serving, body, reply=True), now
        return [(self.seat.parent, self._reply)]

    def _end(self, stop: Stop, now: float) -> list[Letter]:
        self.result = stop
        return [*self._answer(stop, now), *self.close()]

    def _read(self, sender: str, envelope: Envelope) -> Body:
        try:
            body = messages.read_body(envelope)
        except MalformedError:
            return violation(self.seat.party.name, sender).stop
        return StopError(body.cause, body.reason).stop if isinstance(body, Stop) else body

    def _seal(self, number: int, body: Body, *, reply: bool) -> bytes:
        return messages.seal(self.query_id, number, body, reply=reply)

    def _silence(self, child: str) -> Stop:
        we, waited = quote(self.seat.party.name), f"{self.seat.timeout:g} s"
        if self._numbers[child] > 0:
            return Stop("run", f"party {quote(child)} fell silent towards {we} for {waited}")
        return Stop(
            "run",
            f"party {quote(child)} did not answer {we} within {waited}; check that it runs, on "
            f"the same broker and fleet, and lists {we} under [shares], and that each of the two "
            "logs in as itself",
        )


def refusal(sender: str, envelope: Envelope, stop: Stop) -> Letter:
    return sender, messages.seal(envelope.query, envelope.number, stop, reply=True)


def forgotten(we: str) -> Stop:
    return Stop("run", f"party {quote(we)} restarted, or waited too long, in mid-query; ask again")
