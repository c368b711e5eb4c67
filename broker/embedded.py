"""amqtt on a free port of the loopback interface, closed to anyone without the run's secret.

The secret keeps other users of the machine out. It does not keep agents apart from each other.
"""

import asyncio
import hmac
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from amqtt.plugins.base import BaseAuthPlugin
from amqtt.session import Session

from broker.routing import IndexedBroker
from fusion_core.address import LOOPBACK


class SecretLogin(BaseAuthPlugin):
    """Admits whoever gives the secret as the password."""

    @dataclass
    class Config:
        secret: str = field(repr=False)

    async def authenticate(self, *, session: Session) -> bool:
        return hmac.compare_digest((session.password or "").encode(), self.config.secret.encode())


async def serve(secret: str, on_listening: Callable[[int], None]) -> None:
    """Serve until the process ends. `on_listening` hears the port."""
    logging.getLogger("amqtt").setLevel(logging.CRITICAL)  # it warns of each client that leaves
    broker = IndexedBroker(
        {
            # The socket is ours: amqtt's own neither tells its port nor takes a long backlog.
            "listeners": {"default": {"type": "external"}},
            "plugins": {f"{__name__}.{SecretLogin.__name__}": {"secret": secret}},
        }
    )
    await broker.start()
    on_client = partial(broker.stream_connected, listener_name="default")
    server = await asyncio.start_server(on_client, LOOPBACK, 0, backlog=1024)
    on_listening(server.sockets[0].getsockname()[1])
    await server.serve_forever()
