"""What an agent can do before the tests have decided, and how that is undone.

One uplink counts for at most 30 nats, like one observation of a fitted model. An agent whose
evidence is usually stronger earns more, slowly, and only while it sides with the vote.

Without forgetting, what a liar pushed in would stay for ever. So a ledger keeps each agent's
weighted evidence, faded like the fused belief. Under geometric pooling with fresh priors, the
ledger adds up to the fused belief; without one agent's row, to that of a fleet that never had it.
"""

import numpy as np

from fusion_core.arrays import Bools, Floats
from fusion_core.guard.testimony import Testimony
from fusion_core.models import DEFAULT_CAP
from fusion_core.rules import adapt

_HEADROOM = 4.0  # the limit, as a multiple of the agent's usual evidence
_MOST_EARNED = 10 * DEFAULT_CAP  # an observation
_STEP = 0.05
_ROUNDING = 1e-4


class Restraint:
    def __init__(self, shape: tuple[int, ...], forgetting: float) -> None:
        self._forgetting = forgetting
        self._usual: Floats = np.zeros(shape[1:])
        self._ledger: Floats = np.zeros(shape)

    def limit(self, said: Testimony, trusted: Bools) -> Floats:
        """The nats that each agent's evidence must be cut to; infinite if it may stand."""
        earned = np.minimum(_HEADROOM * self._usual, _MOST_EARNED) * said.span
        limit, size = np.maximum(earned, DEFAULT_CAP), -said.evidence.min(axis=0)
        step = _STEP * (said.heard & trusted)
        self._usual += step * (np.minimum(size, limit) / said.span - self._usual)
        return np.where(size > limit + _ROUNDING, limit, np.inf)

    def strike(self, agents: Bools) -> Floats:
        """Forget these agents' evidence. Give the belief (hypotheses, ...) from all the rest."""
        self._ledger *= ~agents
        rest: Floats = self._ledger.sum(axis=1)
        return rest

    def enter(self, weighted: Floats) -> None:
        self._ledger = adapt(self._ledger, weighted, self._forgetting)
