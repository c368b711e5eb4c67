"""The server's status: published for operators, and the way in which two servers settle who stays.

Each server answers the status of another at once, naming it, and the one that came later stops.
Only such an answer counts, so an old status that is sent again stops nobody.
"""

import logging
import math
import time

from msgspec.structs import replace

from fusion_core.control import Claim, Stage, Status
from fusion_core.decision import Decision
from fusion_core.errors import RunError, quote
from fusion_core.node import Publication
from fusion_core.topics import Topics
from fusion_server.fusion import Fusion
from fusion_server.tally import Tally, suggested_period

logger = logging.getLogger("fleetfuse")

_STATUS_SECONDS = 0.5
_ANSWER_SECONDS = 0.1  # the least between two statuses that answer other servers
_UNHEARD_STATUSES = 10


class Monitor:
    def __init__(
        self, fusion: Fusion, tally: Tally, topics: Topics, epoch: int, period: float
    ) -> None:
        self._scenario, self._tally, self._topics = fusion.scenario, tally, topics
        self._epoch, self._period, self._started = epoch, period, time.time()
        self._answered_at = self.due_at = -math.inf
        self._unheard = 0
        self.latest = Decision.of(fusion.round - 1, fusion.scenario.hypotheses, fusion.fused)
        self.status = self._status("listening", 0.0)

    def publish(self, stage: Stage, now: float) -> Publication:
        self.due_at, self.status = now + _STATUS_SECONDS, self._status(stage, now)
        self._unheard += 1
        if self._unheard == _UNHEARD_STATUSES:
            notice = "the server does not hear itself on %s; check its login, and the broker's ACL"
            logger.warning(notice, self._topics.monitor)
        return self.status.on(self._topics.monitor)

    def hear(self, claim: Claim, now: float) -> list[Publication]:
        if claim.epoch == self._epoch:
            self._unheard = 0
            return []
        if claim.rival == self._epoch and _seniority(claim) < _seniority(self.status):
            raise RunError(
                f"conflict: another server is already driving the fleet {quote(self._topics.fleet)}"
                "; stop that one, or choose another --fleet"
            )
        if now - self._answered_at < _ANSWER_SECONDS:
            return []
        self._answered_at = now
        return [replace(self.status, rival=claim.epoch).on(self._topics.monitor)]

    def _status(self, stage: Stage, now: float) -> Status:
        agents = self._tally.agents(now)
        return Status(
            epoch=self._epoch,
            stage=stage,
            started=self._started,
            rival=None,
            protocol=self._scenario.protocol,
            period=self._period,
            guard=bool(self._scenario.guard),
            latest=self.latest,
            messages=dict(self._tally.messages),
            agents=agents,
            strangers=list(self._tally.strangers),
            suggested_period=suggested_period(agents),
        )


def _seniority(claim: Claim) -> tuple[bool, float, int]:
    """The lower stays. Both servers compare the same two values, whatever their clocks say."""
    return claim.stage == "listening", claim.started, claim.epoch
