"""Who may log in to a broker, and how each is spelled where a name must be plain.

A name can hold nearly anything. It appears as it is only in topics and as a quoted value. Paths,
units, containers and user names take its *label*.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Literal

import msgspec

from broker.mosquitto import Grant
from fleetfuse.api import several
from fusion_core.errors import InputError, located, quote
from fusion_core.scenario import Scenario
from fusion_core.scenario.names import check_distinct, check_level, check_topic_name
from fusion_core.topics import Access, Topics

Role = Literal["server", "operator", "agent", "reader", "party"]

_PARENTS = {"agent": "agents", "reader": "readers", "party": "parties"}
_PLAIN = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z\d][\w-]{0,37}", re.ASCII | re.I)


class Member(msgspec.Struct, frozen=True, omit_defaults=True):
    role: Role
    name: str
    neighbours: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        """The name if it is plain on every file system; else what is plain of it, and a hash."""
        if _PLAIN.fullmatch(self.name):
            return self.name
        letters = unicodedata.normalize("NFKD", self.name).encode("ascii", "ignore").decode()
        stem = "-".join(re.findall(r"[^\W_]+", letters))[:25].rstrip("-")
        return f"{stem}-{hashlib.sha256(self.name.encode()).hexdigest()[:12]}".lstrip("-")

    @property
    def folder(self) -> str:
        return f"{_PARENTS[self.role]}/{self.label}" if self.role in _PARENTS else self.role

    @property
    def service(self) -> str:
        """Of at most 45 characters."""
        return f"{self.role}-{self.label}" if self.role in _PARENTS else self.role

    def grant(self, user: str, topics: Topics) -> Grant:
        return Grant(user, self._access(topics), str(self))

    def _access(self, topics: Topics) -> Access:
        match self.role:
            case "server":
                return topics.for_server()
            case "operator":
                return topics.for_operator()
            case "agent":
                return topics.for_agent(self.name)
            case "reader":
                return topics.for_reader()
            case "party":
                return topics.for_party(self.name, self.neighbours)

    def __str__(self) -> str:
        return f"{self.role} {quote(self.name)}" if self.role in _PARENTS else f"the {self.role}"


SERVER, OPERATOR = Member("server", "server"), Member("operator", "operator")


def members_of(
    scenario: Scenario | None, readers: Iterable[str], parties: Mapping[str, Iterable[str]]
) -> list[Member]:
    members = []
    if scenario is not None:
        members += [SERVER, OPERATOR, *(Member("agent", agent.name) for agent in scenario.agents)]
        for agent in scenario.agents:
            check_topic_name(agent.name)  # a group's number may have made it too long
    members += [Member("reader", name) for name in _checked("readers", readers)]
    for name in _checked("parties", parties):
        with located(f"party {quote(name)}"):
            neighbours = _checked("neighbours", parties[name])
            if not neighbours or name in neighbours:
                raise InputError("it needs one or more neighbours, other than itself")
        members.append(Member("party", name, neighbours))
    check_apart(members)
    return members


def check_apart(members: Iterable[Member]) -> None:
    """Some file systems ignore case."""
    seen: dict[str, Member] = {}
    for member in members:
        if (other := seen.setdefault(member.folder.lower(), member)) is not member:
            raise InputError(f"{other} and {member} would share {member.folder}; rename one")


def _checked(what: str, given: Iterable[str]) -> tuple[str, ...]:
    names = tuple(several(given))
    for name in names:
        check_level(name)
    check_distinct(what, names)
    return names
