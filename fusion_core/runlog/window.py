"""A stretch of a run, by rounds and by time."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Window:
    """All ends are included. Times are Unix microseconds."""

    first_round: float = 1
    last_round: float = math.inf
    since: float = -math.inf
    until: float = math.inf

    def side(self, number: int, time: int) -> int:
        """−1 for a round before the window, 0 inside it, and 1 after."""
        if number > self.last_round or time > self.until:
            return 1
        return 0 if number >= self.first_round and time >= self.since else -1


WHOLE_RUN = Window()
