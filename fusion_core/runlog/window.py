"""A stretch of a run, by rounds and by time."""

import math
from dataclasses import dataclass
from itertools import groupby

from fusion_core.runlog.records import Round


@dataclass(frozen=True)
class Window:
    """All ends are included. Times are Unix microseconds."""

    first_round: float = 1
    last_round: float = math.inf
    since: float = -math.inf
    until: float = math.inf

    def split(self, rounds: list[Round]) -> list[tuple[int, list[Round]]]:
        """Into stretches, each with its side: −1 before the window, 0 inside it, and 1 after."""
        if self == WHOLE_RUN:
            return [(0, rounds)]
        return [(side, list(alike)) for side, alike in groupby(rounds, self._side)]

    def _side(self, record: Round) -> int:
        if record.number > self.last_round or record.time > self.until:
            return 1
        return 0 if record.number >= self.first_round and record.time >= self.since else -1


WHOLE_RUN = Window()
