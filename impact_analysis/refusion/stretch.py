"""Consecutive rounds whose evidence is known, waiting to be fused."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, starmap

import numpy as np

from fusion_core.arrays import FLOAT, Bools, Floats, Ints, pack
from fusion_core.rules import Policy
from fusion_core.runlog import Round
from fusion_core.runlog.records import AGENT, ANCHOR


@dataclass(frozen=True)
class Stretch:
    numbers: Ints  # (rounds,)
    times: Ints  # (rounds,), Unix microseconds
    truth: Ints  # (rounds,)
    spoke: Bools  # (rounds, agents)
    reborn: Bools  # (rounds, agents): who begins a new life, on the fused belief before this round
    evidence: Floats  # (rounds, agents, hypotheses)
    policy: Policy
    starts: frozenset[int] = frozenset()
    """The rounds with which a server started."""

    def pieces(self, most: int) -> Iterator["Stretch"]:
        """Of at most so many rounds. A server starts only with the first round of a piece."""
        first, count = int(self.numbers[0]), len(self.numbers)
        cuts = {*range(0, count, most), *(number - first for number in self.starts), count}
        for rows in starmap(slice, pairwise(sorted(cuts))):
            yield Stretch(
                self.numbers[rows],
                self.times[rows],
                self.truth[rows],
                self.spoke[rows],
                self.reborn[rows],
                self.evidence[rows],
                self.policy,
                self.starts & {first + rows.start},
            )

    def records(self, anchors: Ints, beliefs: Floats, fused: Floats) -> list[Round]:
        """`anchors` and `beliefs` have an entry for each uplink, by round and then by agent."""
        ends = self.spoke.sum(axis=1).cumsum()
        width = fused.shape[1] * FLOAT.itemsize
        fields = zip(
            self.numbers.tolist(),
            self.times.tolist(),
            _cut(self.spoke.nonzero()[1].astype(AGENT).tobytes(), ends * AGENT.itemsize),
            _cut(anchors.astype(ANCHOR).tobytes(), ends * ANCHOR.itemsize),
            _cut(pack(beliefs), ends * width),
            _cut(pack(fused), np.arange(1, len(fused) + 1) * width),
            self.truth.tolist(),
            [self.policy] * len(fused),
            [{} for _ in range(len(fused))],
            strict=True,
        )
        return list(starmap(Round, fields))


def _cut(packed: bytes, ends: Ints) -> list[bytes]:
    stops = ends.tolist()
    return [packed[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]
