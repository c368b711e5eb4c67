"""Timed soft decisions, fused into a run."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from fusion_core.arrays import Floats, Ints
from fusion_core.errors import InputError, located
from fusion_core.rules import UNKNOWN, Policy
from fusion_core.runlog import LogWriter, Provenance, Round, Standing
from fusion_core.scenario import Scenario
from fusion_core.scenario.names import Names, as_topic_name
from fusion_core.scenario.reader import resolve
from impact_analysis.refusion import timing
from impact_analysis.refusion.decisions import Decisions
from impact_analysis.refusion.fuser import Fuser, write
from impact_analysis.refusion.stretch import Stretch

logger = logging.getLogger("fleetfuse")

_MAX_ROUNDS = 20_000_000
_STRETCH_ENTRIES = 2**16  # rounds × agents × hypotheses


def import_decisions(
    decisions: Decisions,
    source: Path,
    folder: Path,
    *,
    scenario: Scenario | None,
    period: float | None,
    weights: Mapping[str, float],
    forgetting: float | None,
    on_progress: Callable[[int, int], None] | None,
) -> None:
    """Without a scenario, the fleet is made up from the decisions and the other arguments."""
    with located(source):
        rounds, how = timing.rounds_of(decisions, period)
        if (total := int(rounds.max())) > _MAX_ROUNDS:
            raise InputError(
                f"the rows span {total:,} rounds, past the limit of {_MAX_ROUNDS:,}; "
                "check the times, or pass a longer --period"
            )
        kept, repeats = timing.without_repeats(decisions, rounds, total)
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
    times = timing.closing_times(decisions.times, rounds, total)
    evidence = decisions.evidence[kept]

    def pieces() -> Iterator[list[Round]]:
        fuser = Fuser(scenario, Standing.opening(scenario))
        for stretch in _stretches(scenario, times, truth, numbers, agents, evidence):
            for records in fuser.fuse_all(stretch):
                counts = repeats[records[0].number - 1 : records[-1].number]
                for row in np.flatnonzero(counts).tolist():
                    records[row] = replace(records[row], dropped={"duplicate": int(counts[row])})
                yield records

    with LogWriter(folder, scenario, Provenance("imported", notes=(note,))) as writer:
        write(pieces(), writer, total, on_progress)


def _stretches(
    scenario: Scenario, times: Ints, truth: Ints, numbers: Ints, agents: Ints, evidence: Floats
) -> Iterator[Stretch]:
    """`times` and `truth` have an entry for each round; the rest, for each decision, by round."""
    shape = len(scenario.agents), len(scenario.hypotheses)
    size = max(1, _STRETCH_ENTRIES // math.prod(shape))
    for phase in scenario.phases():
        policy = Policy(phase.pins)
        for first in phase.rounds[::size]:
            stop = min(first + size, phase.rounds.stop)
            now, rows = slice(*numbers.searchsorted([first, stop])), slice(first - 1, stop - 1)
            where = numbers[now] - first, agents[now]
            spoke = np.zeros((stop - first, shape[0]), bool)
            summed = np.zeros((stop - first, *shape))
            spoke[where] = True
            np.add.at(summed, where, evidence[now])  # each decision counts once
            yield Stretch(
                np.arange(first, stop),
                times[rows],
                truth[rows],
                spoke,
                np.zeros_like(spoke),
                summed,
                policy,
            )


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
    spoken, _ = timing.turns(agents, numbers)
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
