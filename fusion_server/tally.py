"""What operators want to know of each agent, kept in memory that does not grow."""

import logging
import math
from collections import Counter, deque

import numpy as np

from fusion_core.control import AgentStatus
from fusion_core.errors import quote
from fusion_core.runlog import Round
from fusion_core.runlog.records import AGENT
from fusion_core.scenario.names import MAX_NAME
from fusion_server.fusion import Fusion

logger = logging.getLogger("fleetfuse")

_RECENT_ROUNDS = 100
_RECENT_UPLINKS = 20
_STRUGGLING = 4  # late ones among the recent uplinks
_CONFLICT_SECONDS = 3600  # for which one stays in the status
_HEADROOM = 1.25
_MOST_STRANGER_NOTICES = 100


class Tally:
    def __init__(self, fusion: Fusion, period: float) -> None:
        self._fusion, self._period = fusion, period
        agents = len(fusion.scenario.agents)
        self.messages = Counter({"fused": 0, "late": 0, "duplicate": 0, "invalid": 0})
        self.strangers: deque[str] = deque(maxlen=5)
        self.heard_at: list[float | None] = [None] * agents
        self._rounds = self._stranger_notices = 0
        self._participation = np.zeros(agents)
        self._fused = np.zeros(agents, np.int64)
        self._late = [0] * agents
        self._delays = [deque[float](maxlen=_RECENT_UPLINKS) for _ in range(agents)]
        self._conflicts: dict[int, float] = {}

    def delay(self, agent: int, seconds: float, *, late: bool = False) -> None:
        self._delays[agent].append(seconds)
        self._late[agent] += late

    def conflict(self, agent: int) -> None:
        self._conflicts[agent] = self.heard_at[agent] or 0

    def stranger(self, name: str) -> None:
        if name[:MAX_NAME] not in self.strangers:
            self.strangers.append(name[:MAX_NAME])
            self._stranger_notices += 1
            if self._stranger_notices <= _MOST_STRANGER_NOTICES:
                logger.warning("refused %s, which is not an agent of the scenario", quote(name))

    def add(self, record: Round) -> None:
        speakers = np.frombuffer(record.speakers, AGENT)
        self.messages.update(record.dropped, fused=len(speakers))
        self._fused[speakers] += 1
        self._rounds += 1
        step = 1 / min(self._rounds, _RECENT_ROUNDS)
        self._participation *= 1 - step
        self._participation[speakers] += step

    def agents(self, now: float) -> list[AgentStatus]:
        fusion, statuses = self._fusion, []
        shares, aside = self._participation.round(3).tolist(), fusion.aside.tolist()
        for k, fused in enumerate(self._fused.tolist()):
            delays = sorted(self._delays[k])
            statuses.append(
                AgentStatus(
                    name=fusion.scenario.agents[k].name,
                    silent_for=None if (at := self.heard_at[k]) is None else round(now - at, 1),
                    participation=shares[k],
                    fused=fused,
                    late=self._late[k],
                    delay=round(delays[int(0.9 * len(delays))], 4) if delays else None,
                    struggling=len(delays) >= _STRUGGLING and delays[-_STRUGGLING] > self._period,
                    conflict=now - self._conflicts.get(k, -math.inf) < _CONFLICT_SECONDS,
                    pinned=k in fusion.pins,
                    aside=aside[k],
                )
            )
        return statuses


def suggested_period(agents: list[AgentStatus]) -> float | None:
    """One that would leave time for the agents that keep missing the deadline, to two digits."""
    needed = _HEADROOM * max((a.delay or 0 for a in agents if a.struggling), default=0)
    if not needed:
        return None
    unit = 10 ** (math.floor(math.log10(needed)) - 1)
    return float(f"{math.ceil(needed / unit) * unit:.2g}")
