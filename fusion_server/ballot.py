"""Taking in real-time uplinks: which are fused, which are left out, and what the log says of it."""

import logging
from collections import Counter

from msgspec.structs import replace

from fusion_core import messages
from fusion_core.errors import quote
from fusion_core.messages import MalformedError, Refusal, Uplink
from fusion_core.runlog import Event, Late, Received, Round
from fusion_server.fusion import Fusion
from fusion_server.seats import Life, Seat
from fusion_server.tally import Tally

logger = logging.getLogger("fleetfuse")

_MOST_NOTES = 50_000  # late uplinks and events in one record; the counts go on


class Ballot:
    """The open round, and after `close` the next."""

    def __init__(self, fusion: Fusion, tally: Tally, period: float) -> None:
        self._fusion, self._tally, self._period = fusion, tally, period
        self._symmetric = fusion.scenario.protocol == "symmetric"
        self._hypotheses = len(fusion.scenario.hypotheses)
        self._clear()

    def drop(self, kind: str) -> None:
        self._dropped[kind] += 1

    def note(self, event: Event) -> None:
        if len(self._events) < _MOST_NOTES:
            self._events.append(event)

    def take(self, seat: Seat, uplink: Uplink, since_call: float) -> Refusal | None:
        """Vote with the uplink, or count it by kind. A life that must stop gets a refusal."""
        fusion, known = self._fusion, seat.known(uplink.life)
        belief = messages.read_belief(uplink.belief, self._hypotheses)
        heard_up_to = (known.fused_in or 0) if known else 0
        possible = (
            uplink.anchor <= heard_up_to if self._symmetric else uplink.anchor == uplink.round - 1
        )
        if not (possible and uplink.anchor < uplink.round <= fusion.round):
            raise MalformedError
        if known is not None and known.refused:
            return self._refuse(seat, known)
        if known is not None and uplink.round == known.last_heard:
            self.drop("duplicate")
            return None
        if uplink.round < fusion.round:
            self._miss(seat, since_call + (fusion.round - uplink.round) * self._period)
            return None

        life = seat.hear(uplink, self._hypotheses)
        intruder = seat.intruder(life)
        refusal = None if intruder is None else self._refuse(seat, intruder)
        if life.refused:
            return refusal
        if seat.voted_in == uplink.round:
            self.drop("duplicate")
            return refusal
        anchor, repaired = uplink.anchor, belief
        if self._symmetric:
            forgetting = fusion.scenario.forgetting
            anchor, repaired = seat.repair(life, uplink, belief, fusion.fused, forgetting)
            if repaired is not belief:
                self._received.append(Received(seat.index, uplink.anchor, uplink.belief))
        if not life.fused_in:
            self.note(Event("join", seat.index))
        fusion.add(seat.index, anchor, repaired)
        seat.voted_in, life.fused_in, life.sent = uplink.round, uplink.round, belief
        self._voters.append((seat, life))
        self._tally.delay(seat.index, since_call)
        return refusal

    def close(self, overdue: float) -> tuple[Round, list[tuple[Seat, Life]]]:
        """The round's record, and who contributed to it."""
        record = replace(
            self._fusion.close(self._dropped, overdue),
            received=tuple(self._received),
            late=tuple(self._late),
            events=tuple(self._events),
        )
        voters = self._voters
        for _, life in voters:
            life.fused = self._fusion.fused
        self._clear()
        return record, voters

    def _clear(self) -> None:
        self._dropped: Counter[str] = Counter()
        self._voters: list[tuple[Seat, Life]] = []
        self._received: list[Received] = []
        self._late: list[Late] = []
        self._events: list[Event] = []

    def _miss(self, seat: Seat, seconds: float) -> None:
        self.drop("late")
        self._tally.delay(seat.index, seconds, late=True)
        if len(self._late) < _MOST_NOTES:
            self._late.append(Late(seat.index, seconds))

    def _refuse(self, seat: Seat, life: Life) -> Refusal:
        name = quote(seat.name)
        if not life.refused:
            life.refused = True
            self.note(Event("conflict", seat.index))
            self._tally.conflict(seat.index)
            logger.warning("conflict: two agents are running as %s; refused the newer one", name)
        self.drop("conflict")
        return Refusal(life.id, f"conflict: another agent is already running as {name}")
