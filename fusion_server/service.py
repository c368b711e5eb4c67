"""Connects a server's state machine to a broker and a run log."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from fusion_core.address import Address
from fusion_core.arrays import Ints
from fusion_core.health import keep_fresh
from fusion_core.link import Link, beside
from fusion_core.runlog import LogWriter, Origin, Provenance
from fusion_core.scenario import Scenario
from fusion_core.topics import Topics
from fusion_server.fusion import Fusion
from fusion_server.lockstep import LockstepServer
from fusion_server.realtime import RealTimeServer

logger = logging.getLogger("fleetfuse")

_SYNC_SECONDS = 0.5


@dataclass(frozen=True)
class Run:
    scenario: Scenario
    origin: Origin
    topics: Topics
    address: Address
    folder: Path
    labels: Ints | None = None
    on_progress: Callable[[int], None] = lambda _rounds: None
    """Hears the number of rounds logged, twice a second."""


async def serve_lockstep(run: Run) -> None:
    """Every round of the scenario, into a new log. It is an error if the connection fails."""
    fusion = Fusion(run.scenario, run.labels)
    with LogWriter(run.folder, run.scenario, Provenance(run.origin)) as log:
        link = Link(LockstepServer(fusion, run.topics, log.append), run.address)
        await beside(link.run_once(), _keep_synced(log, fusion, run))
    run.on_progress(fusion.round - 1)


async def serve_real_time(
    run: Run,
    *,
    period: float,
    last_round: int,
    patience: float,
    lasting: bool,
    metrics: str | None = None,
    health: Path | None = None,
) -> None:
    """Begin or continue the log, up to `last_round`. A `lasting` server outlives its broker."""
    from fusion_server.metrics import exposed, read_endpoint  # a lockstep server starts sooner
    from fusion_server.recovery import taken_over

    endpoint = None if metrics is None else read_endpoint(metrics)
    with ExitStack() as stack:
        start, segment = stack.enter_context(taken_over(run.folder, run.scenario))
        if start.round >= last_round:
            logger.warning("%s already holds round %d", run.folder, last_round)
            return
        logger.warning(
            "serving the fleet under %s from round %d, a round every %g s, into %s",
            *(run.topics.root, start.round + 1, period, run.folder),
        )
        fusion = Fusion(run.scenario, run.labels, start=start)
        provenance = Provenance(run.origin, period=period)
        log = LogWriter(run.folder, run.scenario, provenance, start, first_segment=segment)
        stack.enter_context(log)
        server = RealTimeServer(
            fusion, run.topics, log.append, period=period, last_round=last_round, patience=patience
        )
        if endpoint is not None:
            stack.enter_context(exposed(lambda: server.status, *endpoint))
        link = Link(server, run.address)
        chores = [_keep_synced(log, fusion, run)]
        if health is not None:
            chores.append(keep_fresh(health, lambda: link.connected))
        await beside(link.run_lasting() if lasting else link.run_once(), *chores)
    run.on_progress(fusion.round - 1)


async def _keep_synced(log: LogWriter, fusion: Fusion, run: Run) -> None:
    synced = fusion.round
    while True:
        run.on_progress(fusion.round - 1)
        await asyncio.sleep(_SYNC_SECONDS)
        if synced != fusion.round:
            synced = fusion.round
            await asyncio.to_thread(log.sync)
