"""Connects an agent's state machine to a broker."""

import time

from edge_agent.agent import EdgeAgent
from fusion_core.address import Address
from fusion_core.link import connect


async def serve(agent: EdgeAgent, address: Address) -> None:
    """Take part in a run, over a connection of this agent's own, until the server ends it."""
    async with connect(address, agent.subscriptions) as link:

        def on_message(_topic: str, payload: bytes) -> None:
            for publication in agent.receive(payload):
                link.publish(publication)
            if agent.finished:
                link.finish()

        def on_tick() -> None:
            for publication in agent.tick(time.monotonic()):
                link.publish(publication)

        await link.serve(on_message, on_tick)
