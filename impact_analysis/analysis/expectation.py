"""What the theory expects of the run in a log."""

from fusion_core.runlog import Origin
from fusion_core.scenario import Scenario
from impact_analysis.theory.fleet import Fleet
from impact_analysis.theory.informativeness import (
    Informativeness,
    agents_without_theory,
    informativeness,
)


class Expectation:
    def __init__(self, scenario: Scenario, origin: Origin) -> None:
        self.scenario = scenario
        self.fleet = Fleet.of(scenario, origin)
        self.unmodelled = agents_without_theory(scenario)
        self._origin = origin
        self._by_state: dict[int, Informativeness] = {}

    def informativeness(self, state: int) -> Informativeness:
        """Only for a scenario with no `unmodelled` agent."""
        if state not in self._by_state:
            self._by_state[state] = informativeness(self.scenario, state, self._origin)
        return self._by_state[state]
