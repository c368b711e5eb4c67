"""A fused belief in the form that applications read."""

from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np

from fusion_core.arrays import Floats
from fusion_core.rules import UNKNOWN, decide


class Decision(msgspec.Struct, frozen=True, omit_defaults=True):
    round: int
    decision: str | None
    """The most believed hypothesis, or None for a tie."""
    belief: dict[str, float]
    """The probability of each hypothesis."""
    time: float | None = None
    """Unix seconds. Only the server knows this and the next."""
    speakers: int | None = None

    @classmethod
    def of(cls, number: int, hypotheses: Sequence[str], fused: Floats) -> Self:
        leader = int(decide(fused))
        probabilities = np.exp(np.minimum(fused, 0)).tolist()
        return cls(
            number,
            None if leader == UNKNOWN else hypotheses[leader],
            dict(zip(hypotheses, probabilities, strict=True)),
        )
