"""A run as it would have gone: the same evidence, fused under other rules.

An agent's evidence does not depend on the others, so the result is that of a real rerun on the same
observations. The new log does not repeat the old one's counts of dropped messages.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from fusion_core.arrays import Bools, Floats
from fusion_core.draws import BLOCK, participation_draws
from fusion_core.errors import InputError, listing
from fusion_core.rules import decide
from fusion_core.runlog import WHOLE_RUN, Event, LogWriter, RunLog, Window
from fusion_core.scenario import Scenario
from impact_analysis.evidence import with_evidence
from impact_analysis.refusion.changes import Changes, PolicyChange, changed_scenario
from impact_analysis.refusion.fuser import Fuser
from impact_analysis.times import format_time


def replay(log: RunLog, changes: Changes, window: Window, folder: Path) -> None:
    old, origin = log.scenario, log.provenance.origin
    change = PolicyChange(changes, old)
    scenario, notes = changed_scenario(changes, old, log.provenance)
    if notes and window != WHOLE_RUN:
        raise InputError(
            "protocol, forgetting, participation, pooling and the guard change only for a whole run"
        )
    what = "; ".join([*change.notes, *notes]) or "nothing changed"
    note = f"Counterfactual: a replay of {log.folder.resolve().name}{_in_words(window)}: {what}."
    if scenario.guard and log.start.round:
        note += f" The guard knows nothing of the rounds before {log.start.round + 1:,}."
    provenance = replace(log.provenance, counterfactual=True, notes=(*log.provenance.notes, note))

    start = log.start.under(scenario)
    fuser, still_speaks = (
        Fuser(scenario, start),
        _thinning(old, scenario, imported=origin == "imported"),
    )
    last_spoken = log.start.anchors.copy()
    has_restarts = old.protocol == "symmetric" and log.provenance.period is not None
    needs_everything = (scenario.protocol, scenario.forgetting) != (old.protocol, old.forgetting)
    rounds_inside, pinned = 0, set[int]()
    with LogWriter(folder, scenario, provenance, start) as writer:
        for block, evidence in with_evidence(log.blocks(window), old, log.start):
            if needs_everything and block.policy.muted:
                raise InputError("this log lacks what its muted agents saw; replay the original")
            policy = block.policy
            if block.side == 0:
                rounds_inside += len(block.numbers)
                pinned.update(pin.agent for pin in policy.pins)
                policy = change.apply(policy)
                if silenced := change.affected & set(block.policy.muted):
                    raise InputError(
                        f"{_named(old, silenced)} is muted in this log, which therefore lacks its "
                        "evidence; replay the original"
                    )
            rows = np.array(
                [block.numbers, block.times, block.truth, decide(block.fused)]
            ).T.tolist()
            for (number, time, truth, was), spoke, anchors, own in zip(
                rows, block.spoke, block.anchors, evidence, strict=True
            ):
                events = (Event("start"),) if number in block.starts else ()
                if events:
                    fuser.restart_server()
                if has_restarts:
                    fuser.restart(spoke & (anchors != last_spoken))
                    last_spoken[spoke] = number
                record = fuser.fuse(time, spoke & still_speaks(number), own, truth, policy, {})
                writer.append(replace(record, original=was, events=events))
    if not rounds_inside:
        raise InputError(f"{log.folder}: no round of the run lies in that range")
    if free := change.released - pinned:
        raise InputError(f"{_named(old, free)} was not pinned then, so there is nothing to release")


def _named(scenario: Scenario, agents: set[int]) -> str:
    return listing(scenario.agents[agent].name for agent in sorted(agents))


def _thinning(old: Scenario, new: Scenario, *, imported: bool) -> Callable[[int], Bools]:
    """Who, of those that spoke in a round, would still speak at the new participation.

    It uses the run's own draws, so the answer is that of a rerun. An imported run made none.
    """
    before = np.array([old.participation(agent) for agent in old.agents])
    after = np.array([new.participation(agent) for agent in new.agents])
    thinned = np.flatnonzero(after < before)
    limits: Floats = after[thinned] / (before[thinned] if imported else 1)

    @lru_cache(maxsize=1)
    def speaks(block: int) -> Bools:
        kept = np.ones((BLOCK, len(old.agents)), bool)
        for agent, limit in zip(thinned, limits, strict=True):
            kept[:, agent] = participation_draws(old.seed, old.agents[agent].name, block) < limit
        return kept

    return lambda number: speaks((number - 1) // BLOCK)[(number - 1) % BLOCK]


def _in_words(window: Window) -> str:
    """Such as " from round 5 to round 9", or nothing for a whole run."""
    parts = [
        window.first_round > 1 and f" from round {window.first_round:,}",
        math.isfinite(window.last_round) and f" to round {window.last_round:,}",
        math.isfinite(window.since) and f" since {format_time(int(window.since))}",
        math.isfinite(window.until) and f" until {format_time(int(window.until))}",
    ]
    return "".join(part for part in parts if part)
