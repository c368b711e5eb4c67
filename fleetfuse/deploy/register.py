"""All that a deployment remembers. The broker's files are made from this alone."""

import hashlib
from typing import Literal

import msgspec
from msgspec.structs import replace

from broker.certificates import new_serial
from fleetfuse.deploy.members import Member, check_apart
from fusion_core.address import Address
from fusion_core.errors import InputError, quote, suggest
from fusion_core.scenario import Scenario
from fusion_core.scenario.names import fold
from fusion_core.topics import DEFAULT_FLEET, DEFAULT_PREFIX, Topics


class Entry(msgspec.Struct, omit_defaults=True):
    """A certificate that has not been revoked."""

    member: Member
    serial: int
    retired: bool = False
    """An agent that the scenario no longer has. It has no topics until it is put back."""

    @property
    def user(self) -> str:
        """Each certificate is a user of its own. Mosquitto leaves a revoked client connected, and
        that connection must not get the topics of whoever is given the name next."""
        return f"{self.member.service}.{self.serial:x}"


class Register(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    format: Literal[1] = 1
    testbed: bool
    hosts: list[str] = []
    """Every name that the broker was ever given. Clients are told the first."""
    port: int = 8883
    bind: str | None = None
    prefix: str = DEFAULT_PREFIX
    fleet: str | None = None
    """As a flag gave it, which goes before the scenario's."""
    scenario_fleet: str | None = None
    period: float = 1.0
    runs: int = 0
    digest: str = ""
    entries: list[Entry] = []
    revoked: list[int] = []

    @property
    def topics(self) -> Topics:
        return Topics(self.fleet or self.scenario_fleet or DEFAULT_FLEET, self.prefix)

    @property
    def address(self) -> Address:
        return Address(self.hosts[0], self.port, tls=True)

    @property
    def log(self) -> str:
        """The name of the folder that the server logs in."""
        return f"run-{self.runs}-{self.digest[:6]}"

    @property
    def serving(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.retired]

    def follow(self, scenario: Scenario) -> None:
        """A server cannot continue the log of another scenario, so a change moves to a new one."""
        self.scenario_fleet = scenario.fleet
        lasting = replace(scenario, rounds=1, fleet=None)
        digest = hashlib.sha256(msgspec.json.encode(lasting)).hexdigest()
        if digest != self.digest or self.testbed:
            self.runs, self.digest = self.runs + 1, digest

    def admit(self, members: list[Member]) -> list[Entry]:
        """The entries that are new. If there are agents among the members, the others retire."""
        known = {(entry.member.role, entry.member.name): entry for entry in self.entries}
        if any(member.role == "agent" for member in members):
            for entry in self.entries:
                entry.retired = entry.member.role == "agent"
        new = []
        for member in members:
            if found := known.get((member.role, member.name)):
                found.member, found.retired = member, False
            else:
                new.append(Entry(member, new_serial()))
        self.entries += new
        try:
            check_apart(entry.member for entry in self.entries)
        except InputError as error:
            error.add_note("or revoke the first")
            raise
        return new

    def revoke(self, name: str, role: str | None) -> Member:
        among = [entry for entry in self.entries if role in (None, entry.member.role)]
        found = [entry for entry in among if entry.member.name == name] or [
            entry for entry in among if fold(name) in map(fold, _spellings(entry.member))
        ]
        if not found:
            names = [entry.member.name for entry in among]
            mend = f"; {suggest(name, names)}" if names else ""
            raise InputError(f"{quote(name)} has no certificate, or it is revoked already{mend}")
        if len(found) > 1:
            meanings = " or ".join(str(entry.member) for entry in found)
            raise InputError(f"{quote(name)} may be {meanings}; give the exact name, and --role")
        self.entries.remove(found[0])
        self.revoked.append(found[0].serial)
        return found[0].member


def _spellings(member: Member) -> tuple[str, str]:
    return member.name, member.label
