"""Blocks of trials over threads, merged in order, beside the theory.

The blocks and their seeds depend on the scenario and the number of trials alone, so the number of
workers changes no bit of the result.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event
from typing import Annotated

import msgspec
import numpy as np
from msgspec.structs import replace
from scipy.special import stdtrit

from fusion_core.arrays import Floats
from fusion_core.cores import usable_cores
from fusion_core.scenario import Scenario
from fusion_core.scenario.schema import read_keys
from impact_analysis.analysis.intervals import impact_interval
from impact_analysis.analysis.results import Estimate
from impact_analysis.simulation.blocks import block_count, run_block
from impact_analysis.simulation.draws import Participation
from impact_analysis.simulation.ordered import in_order
from impact_analysis.simulation.plan import Plan
from impact_analysis.simulation.sensors import Sensors
from impact_analysis.simulation.totals import Totals
from impact_analysis.simulation.trials import Pooling
from impact_analysis.theory.fleet import Fleet
from impact_analysis.theory.impact import against_baseline
from impact_analysis.theory.informativeness import informativeness
from impact_analysis.theory.mean import check_path_size
from impact_analysis.theory.prediction import predict

_SELDOM = 0.001


@dataclass(frozen=True)
class Simulation:
    """One protocol's trials. Where no closed form holds, the theory's values are NaN."""

    trials: int
    rounds: int
    log_ratio: dict[str, Estimate]
    growth: dict[str, Estimate]
    impact: Estimate
    accuracy: float
    """The share of right decisions in the second half of the rounds."""
    settled: bool | None
    """False if the trials were too short for a steady state, so that the figures are from their
    end. None with the guard, a fault, or another rule or pattern: then they are from the second
    half of each phase."""
    aside: dict[str, float]
    """For each agent that the guard ever set aside, the share of all rounds."""
    mean: Floats
    """log μ(truth)/μ(θ) averaged over the trials, (rounds, hypotheses)."""
    theory_mean: Floats

    def summary(self) -> dict[str, object]:
        """Every field but the arrays."""
        return {
            key: value for key, value in vars(self).items() if not isinstance(value, np.ndarray)
        }


class _Counts(msgspec.Struct):
    trials: Annotated[int, msgspec.Meta(ge=1, le=10**9)]
    workers: Annotated[int, msgspec.Meta(ge=1, le=1024)] | None


def checked_counts(trials: int, workers: int | None = None) -> tuple[int, int | None]:
    """They are read as a scenario's numbers are, so 1e4 will do and 2.5 will not."""
    counts = read_keys({"trials": trials, "workers": workers}, _Counts)
    return counts.trials, counts.workers


def check_simulation(scenario: Scenario) -> None:
    scenario.check_runnable(emulated=True)
    check_path_size(scenario)


def simulate(
    scenarios: Sequence[Scenario],
    trials: int,
    *,
    pooling: Pooling | None = None,
    participation: Participation | None = None,
    workers: int | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> list[Simulation]:
    """Of each scenario, on the same draws.

    They may differ in their protocol, and in whom their pins hold to what, but not in when.
    """
    first = scenarios[0]
    linear = pooling is None and participation is None and first.pooling == "geometric"
    standard = linear and not first.guard and not any(agent.faults for agent in first.agents)
    plans, abandoned = [Plan.of(scenario, standard=standard) for scenario in scenarios], Event()
    sensors, blocks = Sensors(first), block_count(first, trials)

    def work(block: int) -> list[Totals]:
        size = len(range(block, trials, blocks))
        return run_block(plans, sensors, block, size, pooling, participation, abandoned)

    # Once glibc has seen one large array freed, it keeps smaller ones and reuses them. Otherwise
    # it gives each temporary back to the kernel, and a third of the time goes in page faults.
    np.empty(30 * 2**20, np.uint8)
    workers = workers or usable_cores()
    totals: list[Totals] = []
    with ThreadPoolExecutor(workers) as threads:
        try:
            for block_totals in in_order(threads, work, range(blocks), ahead=workers):
                for total, more in zip(totals, block_totals, strict=False):
                    total.merge(more)
                totals = totals or block_totals
                if on_progress is not None:
                    on_progress(totals[0].trials, trials)
        finally:
            abandoned.set()
    return [
        _summary(plan, total, linear=linear, standard=standard)
        for plan, total in zip(plans, totals, strict=True)
    ]


def _summary(plan: Plan, totals: Totals, *, linear: bool, standard: bool) -> Simulation:
    scenario, trials = plan.scenario, totals.trials
    heard = _as_heard(scenario, totals.aside[1] / (trials * plan.counts.sum())) if linear else None
    theory = None if heard is None else predict(heard, "silent", "emulated")
    reach = stdtrit(trials - 1, 0.975) * np.sqrt(totals.scatter / (trials * (trials - 1) or np.nan))
    table = np.stack([totals.mean, totals.mean - reach, totals.mean + reach], axis=-1)
    table[~plan.weights.any(axis=1)] = np.nan
    position = {name: index for index, name in enumerate(scenario.hypotheses)}
    unknown = [
        {name: math.nan for name, h in position.items() if weights[:, h].any()}
        for weights in plan.weights
    ]
    log_ratio, growth = (
        {name: Estimate(*[*rows[position[name]].tolist(), x]) for name, x in expected.items()}
        for rows, expected in zip(
            table, (theory.log_ratio, theory.growth) if theory else unknown, strict=True
        )
    )
    impact = _impact(plan, totals, standard=standard)
    return Simulation(
        trials=trials,
        rounds=scenario.rounds,
        log_ratio=log_ratio,
        growth=growth,
        impact=Estimate(*impact, theory.impact if theory else math.nan),
        accuracy=totals.right / (trials * (scenario.rounds - scenario.rounds // 2)),
        settled=plan.settled,
        aside={
            agent.name: rounds / (trials * scenario.rounds)
            for agent, rounds in zip(scenario.agents, totals.aside[0].tolist(), strict=True)
            if rounds
        },
        mean=totals.path / trials,
        theory_mean=plan.theory_mean * (1 if standard else math.nan),
    )


def _as_heard(scenario: Scenario, aside: Floats) -> Scenario | None:
    """The sound, unguarded fleet that this one amounts to, if there is one.

    `aside` is the share of the counted rounds in which each agent was set aside.
    """
    agents = []
    for agent, share in zip(scenario.agents, aside.tolist(), strict=True):
        if share < 1 - _SELDOM and (share > _SELDOM or agent.faults):
            return None
        # The weights are not scaled up again, so the server's prior takes this one's place.
        agents.append(replace(agent, weight=0.0) if share > _SELDOM else agent)
    return replace(scenario, agents=tuple(agents))


def _impact(plan: Plan, totals: Totals, *, standard: bool) -> tuple[float, float, float]:
    """With forgetting, the baseline of nobody pinned is the theory's, which is exact."""
    scenario, baseline = plan.scenario, None
    if scenario.forgetting > 0 and plan.headline.any():
        if not standard:
            return math.nan, math.nan, math.nan
        fleet, states = Fleet.of(scenario, "emulated"), plan.states.tolist()
        d = {state: informativeness(scenario, state, "emulated").mean for state in set(states)}
        baseline = np.array([[fleet.unpinned_log_ratio(d[state], state)] for state in states])
    left_out = np.pad(totals.groups, [(1, 0), (0, 0), (0, 0)])
    sizes = totals.trials - np.pad(
        np.where(totals.group_sizes > 0, totals.group_sizes, np.nan), (1, 0)
    )
    replicates = (totals.groups.sum(axis=0) - left_out) / np.maximum(sizes, 1)[:, None, None]
    terms = against_baseline(replicates[:, :, None], baseline, plan.states, plan.headline[:, None])
    impact, low, high = impact_interval(*terms)
    return float(impact.value[0]), float(low[0]), float(high[0])
