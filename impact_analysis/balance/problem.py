"""The fleet to be balanced, from a scenario or from what a run measured."""

from collections.abc import Set
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fusion_core.arrays import Bools, Floats
from fusion_core.errors import InputError
from fusion_core.scenario import Scenario
from impact_analysis.analysis import Examination
from impact_analysis.analysis.results import Basis
from impact_analysis.theory.fleet import Fleet
from impact_analysis.theory.informativeness import informativeness
from impact_analysis.theory.prediction import regime_rounds, state_shares

LEAST_UPLINKS = 10
_MAX_ENTRIES = 1_000_000  # states × agents × hypotheses


@dataclass(frozen=True)
class Problem:
    scenario: Scenario
    basis: Basis
    recorded: bool
    """Whether the informativeness is that of real data."""
    fleet: Fleet
    informativeness: dict[int, Floats]
    """(agents, hypotheses), for each state that occurs."""
    shares: Floats
    """Of the rounds, for each of those states."""
    unheard: Bools
    """The agents that never speak, or that a run did not measure fairly."""

    @classmethod
    def stated(cls, scenario: Scenario) -> Self:
        """As `theory` sees the scenario, which must say how informative every agent is."""
        fleet, shares = Fleet.of(scenario, "recorded"), state_shares(regime_rounds(scenario))
        _check_size(scenario, len(shares))
        trained = any(agent.informativeness for agent in scenario.agents)
        return cls(
            scenario,
            "training" if trained else "models",
            trained,
            fleet,
            {state: informativeness(scenario, state, "recorded").mean for state in shares},
            np.array(list(shares.values())),
            fleet.participation == 0,
        )

    @classmethod
    def measured(cls, scenario: Scenario, examination: Examination, muted: Set[str]) -> Self:
        """With the participation, informativeness and states of a run of the same agents.

        An agent that was `muted` for a time would pass for a quiet one, and so gain weight. So
        would one that the guard set aside, whose lies were also taken back and do not count here.
        """
        analysis, names = examination.analysis, scenario.hypotheses
        agents = [analysis.agents[agent.name] for agent in scenario.agents]
        logged = examination.expectation.scenario.hypotheses
        rounds = {
            names.index(logged[state]): count
            for state, count in examination.state_rounds.items()
            if logged[state] in agents[0].informativeness_by_state
        }
        if not rounds:
            raise InputError("the run holds no round with a truth or a decision to measure by")
        _check_size(scenario, len(rounds))

        judged = np.array([agent.aside > 0 for agent in agents])

        def evidence(truth: str) -> Floats:
            rows = [[a.informativeness_by_state[truth].get(h, 0.0) for h in names] for a in agents]
            return np.nan_to_num(rows).clip(np.where(judged, 0, -np.inf)[:, None])

        spoke = np.array([agent.heard if agent.aside else agent.participation for agent in agents])
        return cls(
            scenario,
            "measured",
            analysis.origin != "emulated",
            replace(Fleet.of(scenario, analysis.origin), participation=spoke),
            {state: evidence(names[state]) for state in rounds},
            np.array(list(rounds.values())) / sum(rounds.values()),
            (np.rint(spoke * analysis.rounds) < LEAST_UPLINKS)
            | judged
            | [agent.name in muted for agent in scenario.agents],
        )

    @property
    def blind(self) -> Bools:
        """The agents whose observations say nothing in any state."""
        return np.asarray(np.abs(list(self.informativeness.values())).max(axis=(0, 2)) < 1e-12)


def _check_size(scenario: Scenario, states: int) -> None:
    if (size := states * len(scenario.agents) * len(scenario.hypotheses)) > _MAX_ENTRIES:
        raise InputError(
            f"states × agents × hypotheses is {size:,}, above the limit of {_MAX_ENTRIES:,} "
            "for balancing"
        )
