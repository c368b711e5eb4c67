"""What the theory expects of the run in a log."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

import msgspec
import numpy as np

from fusion_core.arrays import Floats
from fusion_core.rules import Protocol
from fusion_core.runlog import Origin
from fusion_core.scenario import Scenario
from impact_analysis.analysis.results import Basis
from impact_analysis.theory.fleet import Fleet
from impact_analysis.theory.informativeness import Informativeness, informativeness


@dataclass(frozen=True)
class Expectation:
    scenario: Scenario
    origin: Origin
    basis: Basis
    fleet: Fleet
    informativeness: Callable[[int], Informativeness]
    """Takes the true state."""

    @classmethod
    def stated(cls, scenario: Scenario, origin: Origin, fleet: Fleet) -> Self:
        """From the scenario, which must say how informative every agent is."""
        trained = origin != "emulated" and any(a.informativeness for a in scenario.agents)
        by_state = cache(partial(informativeness, scenario, origin=origin))
        basis: Basis = "training" if trained else "models"
        return cls(scenario, origin, basis, fleet, by_state)

    @classmethod
    def measured(
        cls, scenario: Scenario, origin: Origin, participation: Floats, means: Mapping[int, Floats]
    ) -> Self:
        """From the participation and the informativeness that the log itself shows."""
        nothing = np.zeros((len(scenario.agents), len(scenario.hypotheses)))

        def by_state(state: int) -> Informativeness:
            return Informativeness(np.nan_to_num(means.get(state, nothing)), nothing, math.inf)

        fleet = replace(Fleet.of(scenario, origin), participation=np.nan_to_num(participation))
        return cls(scenario, origin, "measured", fleet, by_state)

    @property
    def holds(self) -> bool:
        """The closed forms are those of geometric pooling."""
        return self.scenario.pooling == "geometric"

    def fleet_under(self, protocol: Protocol) -> Fleet:
        """The same agents, had they followed another protocol."""
        fleet = Fleet.of(msgspec.structs.replace(self.scenario, protocol=protocol), self.origin)
        usual = Fleet.of(self.scenario, self.origin).participation
        as_measured = self.basis == "measured" or not np.array_equal(
            usual, self.fleet.participation
        )
        if as_measured and (protocol != "synchronous" or protocol == self.scenario.protocol):
            return replace(fleet, participation=self.fleet.participation)
        return fleet
