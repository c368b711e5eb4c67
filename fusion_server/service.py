"""Connects the server's state machine to a broker and a run log."""

import time
from collections.abc import Callable
from pathlib import Path

from fusion_core.address import Address
from fusion_core.link import connect
from fusion_core.runlog import LogWriter, Origin, Provenance, Round
from fusion_server.server import FusionServer, Output


async def serve(
    server: FusionServer,
    address: Address,
    folder: Path,
    origin: Origin,
    on_progress: Callable[[int], None],
) -> None:
    """Run every round. `on_progress` hears the number of rounds logged, several times a second."""
    async with connect(address, server.subscriptions) as link:
        with LogWriter(folder, server.scenario, Provenance(origin)) as log:

            def carry_out(outputs: list[Output]) -> None:
                for output in outputs:
                    if isinstance(output, Round):
                        log.append(output)
                    else:
                        link.publish(output)
                if server.finished:
                    link.finish()

            def on_message(topic: str, payload: bytes) -> None:
                carry_out(server.receive(topic, payload, time.monotonic()))

            def on_tick() -> None:
                carry_out(server.tick(time.monotonic()))
                log.sync()
                on_progress(server.rounds_closed)

            await link.serve(on_message, on_tick)
    on_progress(server.rounds_closed)
