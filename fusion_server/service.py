"""Connects the server's state machine to a broker and a run log."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from fusion_core.address import Address
from fusion_core.link import Link
from fusion_core.runlog import LogWriter, Origin, Provenance
from fusion_core.topics import Topics
from fusion_server.fusion import Fusion
from fusion_server.lockstep import LockstepServer


async def serve(
    fusion: Fusion,
    topics: Topics,
    address: Address,
    folder: Path,
    origin: Origin,
    on_progress: Callable[[int], None],
) -> None:
    """Run every round. `on_progress` hears the number of rounds logged, several times a second."""
    with LogWriter(folder, fusion.scenario, Provenance(origin)) as log:
        link = Link(LockstepServer(fusion, topics, log.append), address)
        running = asyncio.create_task(link.run_once())
        while not running.done():
            await asyncio.wait([running], timeout=0.2)
            log.sync()
            on_progress(fusion.round - 1)
        running.result()
