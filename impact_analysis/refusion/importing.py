"""Timed soft decisions, sorted into rounds and fused into a run."""

import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from fusion_core.arrays import Ints
from fusion_core.errors import InputError, located
from fusion_core.rules import UNKNOWN, Policy
from fusion_core.runlog import LogWriter, Provenance, Standing
from fusion_core.scenario import Scenario
from fusion_core.scenario.names import Names, as_topic_name
from fusion_core.scenario.reader import resolve
from impact_analysis.refusion.decisions import Decisions
from impact_analysis.refusion.fuser import Fuser

logger = logging.getLogger("fleetfuse")

_MAX_ROUNDS = 20_000_000


def import_decisions(
    decisions: Decisions,
    source: Path,
    folder: Path,
    *,
    scenario: Scenario | None,
    period: float | None,
    weights: Mapping[str, float],
    forgetting: float | None,
) -> None:
    """Without a scenario, the fleet is made up from the decisions and the other arguments."""
    with located(source):
        rounds, how = _rounds(decisions, period)
        if (total := int(rounds.max())) > _MAX_ROUNDS:
            raise InputError(
                f"the rows span {total:,} rounds, past the limit of {_MAX_ROUNDS:,}; "
                "check the times, or pass a longer --period"
            )
        kept, repeats = _without_repeats(decisions, rounds, total)
        numbers, agents = rounds[decisions.rows[kept]], decisions.agents[kept]
        if scenario is None:
            scenario = _made_up(decisions, numbers, agents, total, weights, forgetting)
        names = Names("scenario's agents", (agent.name for agent in scenario.agents))
        agents = np.array([names.index(name) for name in decisions.names])[agents]
    scenario = replace(scenario, rounds=total)
    equal = "equal" if np.ptp(scenario.weights) == 0 else "the given"
    note = (
        f"Imported from {source.name}, {how}. The fusion is fleetfuse's own ({scenario.protocol}, "
        f"{equal} weights, forgetting {scenario.forgetting:g}), "
        "not that of the system that wrote the file."
    )
    truth = scenario.states(range(1, total + 1))
    labelled = decisions.truth != UNKNOWN
    truth[rounds[labelled] - 1] = decisions.truth[labelled]
    times = _closing_times(decisions.times, rounds, total)
    starts = numbers.searchsorted(np.arange(1, total + 2))

    fuser, evidence = Fuser(scenario, Standing.opening(scenario)), decisions.evidence[kept]
    with LogWriter(folder, scenario, Provenance("imported", notes=(note,))) as writer:
        for phase in scenario.phases():
            policy = Policy(phase.pins)
            for index in range(phase.rounds.start - 1, phase.rounds.stop - 1):
                now = slice(starts[index], starts[index + 1])
                spoke = np.zeros(len(scenario.agents), bool)
                spoke[agents[now]] = True
                summed = np.zeros((len(spoke), evidence.shape[1]))
                np.add.at(summed, agents[now], evidence[now])  # each decision counts once
                dropped = {"duplicate": int(repeats[index])} if repeats[index] else {}
                time, state = int(times[index]), int(truth[index])
                writer.append(fuser.fuse(time, spoke, summed, state, policy, dropped))


def _rounds(decisions: Decisions, period: float | None) -> tuple[Ints, str]:
    """Each row's round, from 1, and how the rows were sorted into rounds."""
    times = decisions.times
    if period is not None:
        if times is None or decisions.anchors is not None:
            raise InputError("this file has its own rounds, so it takes no --period")
        if not 1e-6 <= period <= 1e9:
            raise InputError(f"the period must be 0.000001 to 1e9 seconds, not {period:g}")
        return (times - times.min()) // round(period * 1e6) + 1, f"in rounds of {period:g} s"
    if decisions.rounds is not None:
        first = (
            min(decisions.rounds.min(), 1)
            if decisions.anchors is not None
            else decisions.rounds.min()
        )
        return decisions.rounds - first + 1, "in its own rounds"
    assert times is not None, "a file has times or rounds"
    spoken = np.unique(np.column_stack([decisions.agents, times[decisions.rows]]), axis=0)
    _, company = np.unique(spoken[:, 1], return_counts=True)
    owner, gaps = spoken[1:, 0], np.diff(spoken[:, 1])
    own = np.diff(spoken[:, 0]) == 0
    if len(decisions.names) == 1 or not own.any() or 2 * (company == 1).sum() <= len(spoken):
        return np.unique(times, return_inverse=True)[1] + 1, "a round for each of its times"
    # The agents keep their own clocks, so a round lasts as long as the quickest one's interval.
    by_agent = np.split(gaps[own], np.flatnonzero(np.diff(owner[own])) + 1)
    step = float(f"{min(np.median(each) for each in by_agent):.2g}")
    logger.warning("the agents share no clock, so a round is %g s; --period chooses", step / 1e6)
    return np.rint((times - times.min()) / step).astype(
        np.int64
    ) + 1, f"in rounds of {step / 1e6:g} s"


def _without_repeats(decisions: Decisions, rounds: Ints, total: int) -> tuple[Ints, Ints]:
    """The decisions to fuse, by round, and for each round how many were exact repeats."""
    numbers = rounds[decisions.rows]
    moments = numbers if decisions.times is None else decisions.times[decisions.rows]
    keys = np.column_stack([numbers, moments, decisions.agents, decisions.evidence.view(np.int64)])
    order = np.lexsort(keys.T[::-1])
    same = keys[order[1:]] == keys[order[:-1]]
    repeated = np.append(False, same.all(axis=1))
    if same[:, :3].all(axis=1).sum() > repeated.sum():
        # Then two equal decisions at one time are likelier to be two than one sent twice.
        logger.warning(
            "an agent has several decisions at one time, so each counts; is --time right?"
        )
        repeated[:] = False
    return order[~repeated], np.bincount(numbers[order[repeated]] - 1, minlength=total)


def _made_up(
    decisions: Decisions,
    numbers: Ints,
    agents: Ints,
    total: int,
    weights: Mapping[str, float],
    forgetting: float | None,
) -> Scenario:
    names = Names("agents", decisions.names)
    by_index = {names.index(as_topic_name(name)): weight for name, weight in weights.items()}
    spoken = np.unique(agents * (total + 1) + numbers) // (total + 1)
    participation = np.bincount(spoken, minlength=len(decisions.names)) / total
    lagging = decisions.anchors is not None and (decisions.anchors + 1 != decisions.rounds).any()
    if lagging and forgetting is None:
        raise InputError(
            "each uplink of a symmetric run holds several observations that have already faded, "
            "so give that run's --forgetting, or its --scenario"
        )
    if decisions.had_pins:
        logger.warning(
            "the agents' own evidence is fused, without the pins; --scenario restores them"
        )
    table = {
        "hypotheses": decisions.hypotheses,
        "protocol": "symmetric" if lagging else "asymmetric",
        "agents": [
            {"name": name, "weight": by_index.get(k, 1), "participation": share}
            for k, (name, share) in enumerate(
                zip(decisions.names, participation.tolist(), strict=True)
            )
        ],
    }
    return resolve(table, forgetting=forgetting)


def _closing_times(times: Ints | None, rounds: Ints, total: int) -> Ints:
    """The time of each round's last row. An empty round lies between its neighbours."""
    if times is None:
        return np.arange(1, total + 1) * 10**6
    latest = np.full(total, times.min() - 1)
    np.maximum.at(latest, rounds - 1, times)
    filled = np.flatnonzero(latest >= times.min())
    offsets = np.interp(np.arange(total), filled, latest[filled] - times.min())
    return np.asarray(times.min() + np.maximum.accumulate(np.rint(offsets)).astype(np.int64))
