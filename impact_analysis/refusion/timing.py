"""Sorting timed decisions into rounds."""

import logging

import numpy as np

from fusion_core.arrays import Ints
from fusion_core.errors import InputError
from impact_analysis.refusion.decisions import Decisions

logger = logging.getLogger("fleetfuse")


def rounds_of(decisions: Decisions, period: float | None) -> tuple[Ints, str]:
    """Each row's round, from 1, and how the rows were sorted into rounds."""
    times, rounds, ours = decisions.times, decisions.rounds, decisions.anchors is not None
    if period is not None:
        if times is None or ours:
            raise InputError("this file has its own rounds, so it takes no --period")
        if not 1e-6 <= period <= 1e9:
            raise InputError(f"the period must be 0.000001 to 1e9 seconds, not {period:g}")
        return (times - times.min()) // round(period * 1e6) + 1, f"in rounds of {period:g} s"
    if rounds is not None:
        first = min(rounds.min(), 1) if ours else rounds.min()
        return rounds - first + 1, "in its own rounds"
    assert times is not None, "a file has times or rounds"
    distinct, ranks = np.unique(times, return_inverse=True)
    owners, moments = turns(decisions.agents, ranks[decisions.rows])
    alone, own = np.count_nonzero(np.bincount(moments) == 1), np.diff(owners) == 0
    if len(decisions.names) == 1 or not own.any() or 2 * alone <= len(moments):
        return ranks + 1, "a round for each of its times"
    # The agents keep their own clocks, so a round lasts as long as the quickest one's interval.
    gaps = np.diff(distinct[moments])[own]
    by_agent = np.split(gaps, np.flatnonzero(np.diff(owners[1:][own])) + 1)
    step = float(f"{min(np.median(each) for each in by_agent):.2g}")
    logger.warning("the agents share no clock, so a round is %g s; --period chooses", step / 1e6)
    rounds = np.rint((times - times.min()) / step).astype(np.int64) + 1
    return rounds, f"in rounds of {step / 1e6:g} s"


def turns(agents: Ints, moments: Ints) -> tuple[Ints, Ints]:
    """The distinct pairs of these, by agent and then by moment."""
    span = moments.max() + 1
    keys = np.sort(agents * span + moments)
    return np.divmod(keys[np.diff(keys, prepend=-1) > 0], span)


def without_repeats(decisions: Decisions, rounds: Ints, total: int) -> tuple[Ints, Ints]:
    """The decisions to fuse, by round, and for each round how many were exact repeats."""
    numbers = rounds[decisions.rows]
    keys = decisions.moments[decisions.rows] * len(decisions.names) + decisions.agents
    order = np.lexsort((keys, numbers))
    again = np.flatnonzero(np.diff(keys[order]) == 0) + 1
    if (decisions.evidence[order[again]] != decisions.evidence[order[again - 1]]).any():
        # Then two equal decisions at one time are likelier to be two than one sent twice.
        logger.warning(
            "an agent has several decisions at one time, so each counts; is --time right?"
        )
        again = again[:0]
    return np.delete(order, again), np.bincount(numbers[order[again]] - 1, minlength=total)


def closing_times(times: Ints | None, rounds: Ints, total: int) -> Ints:
    """The time of each round's last row. An empty round lies between its neighbours."""
    if times is None:
        return np.arange(1, total + 1) * 10**6
    latest = np.full(total, times.min() - 1)
    np.maximum.at(latest, rounds - 1, times)
    filled = np.flatnonzero(latest >= times.min())
    offsets = np.interp(np.arange(total), filled, latest[filled] - times.min())
    return np.asarray(times.min() + np.maximum.accumulate(np.rint(offsets)).astype(np.int64))
