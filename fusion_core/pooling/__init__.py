"""The ways in which the server can combine the beliefs of a round.

Each takes previous (..., hypotheses), beliefs (..., agents, hypotheses), heard (..., agents),
weights (agents,) and the forgetting, and gives the fused log-belief. Log-beliefs go in and come out
up to a constant. No rule depends on the order of the hypotheses, or on the order of arrival.
"""

from collections.abc import Callable

from fusion_core.arrays import Bools, Floats
from fusion_core.pooling import arithmetic, geometric, median
from fusion_core.rules import PoolingRule

POOLS: dict[PoolingRule, Callable[[Floats, Floats, Bools, Floats, float], Floats]] = {
    "geometric": geometric.pool,
    "arithmetic": arithmetic.pool,
    "median": median.pool,
}
