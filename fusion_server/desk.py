"""Operators' interventions: checked whole, obeyed once, and confirmed when they are in the log."""

import logging

from fusion_core.control import Reply, Request
from fusion_core.errors import InputError, located, quote
from fusion_core.rules import Pin
from fusion_core.runlog import Event
from fusion_core.scenario.names import Names
from fusion_core.scenario.reader import pinned_belief
from fusion_core.scenario.schema import InterventionKeys
from fusion_server.ballot import Ballot
from fusion_server.fusion import Fusion

logger = logging.getLogger("fleetfuse")

_REMEMBERED = 1000  # requests, so that a late copy of one cannot undo those that followed


class Desk:
    def __init__(self, fusion: Fusion, ballot: Ballot) -> None:
        self._fusion, self._ballot = fusion, ballot
        self._names = Names("agents", (agent.name for agent in fusion.scenario.agents))
        self._replies: dict[int, Reply] = {}
        self._unconfirmed: list[Reply] = []

    def take(self, request: Request) -> list[Reply]:
        """The reply, if it is ready."""
        if request.id not in self._replies:
            if len(self._replies) == _REMEMBERED:
                del self._replies[next(iter(self._replies))]
            self._replies[request.id] = self._obey(request)
        reply = self._replies[request.id]
        return [] if reply.round == self._fusion.round else [reply]

    def confirm(self) -> list[Reply]:
        """Call it when a round has been logged."""
        replies, self._unconfirmed = self._unconfirmed, []
        return replies

    def _obey(self, request: Request) -> Reply:
        try:
            changes = self._changes(request)
        except InputError as error:
            return Reply(request.id, error=str(error))
        fusion = self._fusion
        for agent, pin in changes.items():
            fusion.set_pin(agent, pin)
            self._ballot.note(Event("pin" if pin else "release", agent))
            name, done = fusion.scenario.agents[agent].name, "pinned" if pin else "released"
            logger.warning("an operator %s %s from round %d", done, quote(name), fusion.round)
        self._unconfirmed = [*self._unconfirmed[-_REMEMBERED:], Reply(request.id, fusion.round)]
        return self._unconfirmed[-1]

    def _changes(self, request: Request) -> dict[int, Pin | None]:
        changes: dict[int, Pin | None] = {}
        for name in request.release:
            changes[agent := self._names.index(name)] = None
            if agent not in self._fusion.pins:
                raise InputError(f"{quote(name)} is not pinned, so there is nothing to release")
        for name, belief in request.pin.items():
            if (agent := self._names.index(name)) in changes:
                raise InputError(f"{quote(name)} is named twice")
            with located(f"the pin of {quote(name)}"):
                hypotheses = len(self._fusion.scenario.hypotheses)
                changes[agent] = Pin(
                    agent, pinned_belief(InterventionKeys(name, belief), hypotheses)
                )
        return changes
