"""The MQTT topics of one fleet, and who needs which. An uplink's topic is its sender's identity."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from fusion_core.errors import InputError, quote

DEFAULT_FLEET = "default"
DEFAULT_PREFIX = "fleetfuse"


class Access(NamedTuple):
    """The topic filters that one identity reads and writes. A broker's ACL is made from these."""

    reads: tuple[str, ...]
    writes: tuple[str, ...]


@dataclass(frozen=True)
class Topics:
    fleet: str
    prefix: str = DEFAULT_PREFIX

    def __post_init__(self) -> None:
        well_formed = re.fullmatch(r"(?!\$)[^/+#\s]+(/[^/+#\s]+)*", self.prefix)
        if not well_formed or not self.prefix.isprintable() or len(self.prefix) > 200:
            raise InputError(
                f"the prefix cannot be {quote(self.prefix)}; write topic levels such as "
                "site/fleetfuse, with no +, # or space"
            )

    @property
    def root(self) -> str:
        return f"{self.prefix}/{self.fleet}"

    @property
    def round(self) -> str:
        """From the server to every agent."""
        return f"{self.root}/round"

    def up(self, agent: str) -> str:
        """From one agent to the server."""
        return f"{self.root}/up/{agent}"

    def down(self, agent: str) -> str:
        """From the server to one agent."""
        return f"{self.root}/down/{agent}"

    @property
    def decision(self) -> str:
        """From the server to other systems."""
        return f"{self.root}/decision"

    @property
    def monitor(self) -> str:
        """The server's status, for operators and for any second server."""
        return f"{self.root}/monitor"

    @property
    def request(self) -> str:
        """From operators to the server."""
        return f"{self.root}/control/request"

    @property
    def reply(self) -> str:
        """From the server to operators."""
        return f"{self.root}/control/reply"

    def link(self, sender: str, receiver: str) -> str:
        """From one party to its neighbour."""
        return f"{self.root}/link/{sender}/{receiver}"

    @staticmethod
    def agent_of(topic: str) -> str:
        """The agent that an `up` or `down` topic belongs to."""
        return topic.rpartition("/")[2]

    def for_agent(self, name: str) -> Access:
        return Access(reads=(self.round, self.down(name)), writes=(self.up(name),))

    def for_server(self) -> Access:
        return Access(
            reads=(self.up("+"), self.request, self.monitor),
            writes=(self.round, self.down("+"), self.decision, self.monitor, self.reply),
        )

    def for_operator(self) -> Access:
        return Access(reads=(self.monitor, self.reply, self.decision), writes=(self.request,))

    def for_reader(self) -> Access:
        """Another system, which acts on the decisions."""
        return Access(reads=(self.decision,), writes=())

    def for_party(self, name: str, neighbours: Iterable[str]) -> Access:
        others = tuple(neighbours)
        return Access(
            reads=tuple(self.link(other, name) for other in others),
            writes=tuple(self.link(name, other) for other in others),
        )
