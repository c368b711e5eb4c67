"""A run as it would have gone: the same evidence, fused under other rules.

An agent's evidence does not depend on the others, so the result is that of a real rerun on the same
observations. The new log does not repeat the old one's counts of dropped messages.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from fusion_core.arrays import Bools, Floats, Ints
from fusion_core.draws import BLOCK, participation_draws
from fusion_core.errors import InputError, listing
from fusion_core.rules import decide
from fusion_core.runlog import WHOLE_RUN, Block, LogWriter, Round, RunLog, Window
from fusion_core.scenario import Scenario
from impact_analysis.evidence import with_evidence
from impact_analysis.refusion.changes import Changes, PolicyChange, changed_scenario
from impact_analysis.refusion.fuser import Fuser, write
from impact_analysis.refusion.stretch import Stretch
from impact_analysis.times import format_time


def replay(
    log: RunLog,
    changes: Changes,
    window: Window,
    folder: Path,
    on_progress: Callable[[int, int], None] | None,
) -> None:
    change = PolicyChange(changes, log.scenario)
    scenario, notes = changed_scenario(changes, log.scenario, log.provenance)
    if notes and window != WHOLE_RUN:
        raise InputError(
            "protocol, forgetting, participation, pooling and the guard change only for a whole run"
        )
    what = "; ".join([*change.notes, *notes]) or "nothing changed"
    note = f"Counterfactual: a replay of {log.folder.resolve().name}{_in_words(window)}: {what}."
    if scenario.guard and log.start.round:
        note += f" The guard knows nothing of the rounds before {log.start.round + 1:,}."
    provenance = replace(log.provenance, counterfactual=True, notes=(*log.provenance.notes, note))
    with LogWriter(folder, scenario, provenance, log.start) as writer:
        rounds = _rounds(log, scenario, change, window, writer.set_period)
        if not write(rounds, writer, log.last_round() - log.start.round, on_progress):
            raise InputError(f"{log.folder}: the log holds no round yet")


def _rounds(
    log: RunLog,
    scenario: Scenario,
    change: PolicyChange,
    window: Window,
    on_period: Callable[[float | None], None],
) -> Iterator[list[Round]]:
    old, fuser = log.scenario, Fuser(scenario, log.start.under(scenario))
    still_speaks = _thinning(old, scenario, imported=log.provenance.origin == "imported")
    last_spoken = log.start.anchors.copy()
    has_rebirths = old.protocol == "symmetric" and log.provenance.period is not None
    needs_everything = (scenario.protocol, scenario.forgetting) != (old.protocol, old.forgetting)
    pinned = set[int]()
    for block, evidence in with_evidence(log.blocks(window), old, log.start):
        if needs_everything and block.policy.muted:
            raise InputError("this log lacks what its muted agents saw; replay the original")
        policy = block.policy
        if block.side == 0:
            pinned.update(pin.agent for pin in policy.pins)
            policy = change.apply(policy)
            if silenced := change.affected & set(block.policy.muted):
                raise InputError(
                    f"{_named(old, silenced)} is muted in this log, which therefore lacks its "
                    "evidence; replay the original"
                )
        stretch = Stretch(
            numbers=block.numbers,
            times=block.times,
            truth=block.truth,
            spoke=block.spoke & still_speaks(block.numbers),
            reborn=_rebirths(block, last_spoken) if has_rebirths else np.zeros_like(block.spoke),
            evidence=evidence,
            policy=policy,
            starts=block.starts,
        )
        on_period(block.period)
        decisions = iter(decide(block.fused).tolist())
        for records in fuser.fuse_all(stretch):
            yield [replace(record, original=next(decisions)) for record in records]
    if free := change.released - pinned:
        raise InputError(f"{_named(old, free)} was not pinned then, so there is nothing to release")


def _named(scenario: Scenario, agents: set[int]) -> str:
    return listing(scenario.agents[agent].name for agent in sorted(agents))


def _rebirths(block: Block, last_spoken: Ints) -> Bools:
    """The uplinks that do not build on their agent's last. It brings `last_spoken` up to date."""
    spoken = np.maximum.accumulate(np.vstack([last_spoken, block.numbers[:, None] * block.spoke]))
    last_spoken[:] = spoken[-1]
    return np.asarray(block.spoke & (block.anchors != spoken[:-1]))


def _thinning(old: Scenario, new: Scenario, *, imported: bool) -> Callable[[Ints], Bools]:
    """Who, of those that spoke in some rounds, would still speak at the new participation.

    It uses the run's own draws, so the answer is that of a rerun. An imported run made none.
    """
    before = np.array([old.participation(agent) for agent in old.agents])
    after = np.array([new.participation(agent) for agent in new.agents])
    thinned = np.flatnonzero(after < before)
    limits: Floats = after[thinned] / (before[thinned] if imported else 1)

    @lru_cache(maxsize=1)
    def in_block(block: int) -> Bools:
        kept = np.ones((BLOCK, len(old.agents)), bool)
        for agent, limit in zip(thinned, limits, strict=True):
            kept[:, agent] = participation_draws(old.seed, old.agents[agent].name, block) < limit
        return kept

    def speaks(numbers: Ints) -> Bools:
        blocks, offsets = np.divmod(numbers - 1, BLOCK)
        kept = np.concatenate([*map(in_block, range(blocks[0], blocks[-1] + 1))])
        return kept[offsets[0] :][: len(numbers)]

    return speaks


def _in_words(window: Window) -> str:
    """Such as " from round 5 to round 9", or nothing for a whole run."""
    parts = [
        window.first_round > 1 and f" from round {window.first_round:,}",
        math.isfinite(window.last_round) and f" to round {window.last_round:,}",
        math.isfinite(window.since) and f" since {format_time(int(window.since))}",
        math.isfinite(window.until) and f" until {format_time(int(window.until))}",
    ]
    return "".join(part for part in parts if part)
