"""Preparing a secure fleet: on machines, beside an existing broker, or in containers."""

import ipaddress
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from broker import mosquitto
from broker.certificates import read_host
from fleetfuse import scenarios
from fleetfuse.api import FilePath, several
from fleetfuse.api.places import check_period, topics_of
from fleetfuse.deploy.compose import write_compose
from fleetfuse.deploy.members import Member, members_of
from fleetfuse.deploy.provisioning import BROKER, Fleet, issue, withdraw
from fleetfuse.deploy.register import Register
from fleetfuse.deploy.store import Store, opened
from fleetfuse.deploy.systemd import write_units
from fusion_core.errors import InputError, located, quote
from fusion_core.scenario.reader import resolve
from fusion_core.topics import DEFAULT_PREFIX

logger = logging.getLogger("fleetfuse")

Parties = Mapping[str, Iterable[str]]
"""For each party, its neighbours."""


@dataclass(frozen=True)
class Deployment:
    """What one call did. The folders are inside `folder`."""

    folder: Path
    testbed: bool
    broker: str
    log: str | None
    """The name of the run that the server logs, if there is a server."""
    issued: list[str]
    """The folders that have a new certificate."""
    revoked: list[str]
    changed: list[str]
    """The folders to install, or to install again."""


def provision(
    scenario: scenarios.ScenarioSource | None = None,
    *,
    out: FilePath,
    hosts: Iterable[str] = (),
    port: int | None = None,
    bind: str | None = None,
    fleet: str | None = None,
    prefix: str | None = None,
    period: float | None = None,
    readers: Iterable[str] = (),
    parties: Parties | None = None,
) -> Deployment:
    """Write an authority into `out`, and a folder for the broker and for each of its clients.

    Given the same `out` again, it keeps every key and each setting that is not given anew.
    `hosts` are the names or addresses at which devices reach the broker.
    """
    source = _read(scenario)
    members = members_of(source.scenario if source else None, readers, parties or {})
    names = [read_host(host) for host in several(hosts)]
    _check_listener(port, bind)
    topics_of(fleet, DEFAULT_PREFIX if prefix is None else prefix)
    if period is not None:
        check_period(period)
    with opened(Path(out)) as store:
        known = store.register() or Register(testbed=False)
        if not members and not known.hosts:
            raise InputError("there is nobody to provision; give a SCENARIO, --party or --reader")
        if not names and not known.hosts:
            raise InputError("give --host, the name or address at which devices reach the broker")
        given = {"port": port, "bind": bind, "fleet": fleet, "prefix": prefix, "period": period}
        with _writing(store, testbed=False) as stored:
            register = replace(stored, **{k: v for k, v in given.items() if v is not None})
            register.hosts = list(dict.fromkeys([*names, *register.hosts]))
            issued = issue(store, register, members, source)
            write_units(store, register)
    if source is not None and source.scenario.truth:
        logger.warning("the scenario has a truth, so an agent without a sensor will emulate one")
    return _outcome(store, register, issued=issued)


def revoke(folder: FilePath, names: Iterable[str], *, role: str | None = None) -> Deployment:
    """Take certificates out of the broker's ACL, and put them on its revocation list.

    It takes effect when the broker reloads. `role` tells apart two members of one name.
    """
    with opened(Path(folder)) as store:
        if (known := store.register()) is None:
            raise InputError(f"{folder} is no deployment; give the --out of `provision`")
        with _writing(store, testbed=known.testbed) as register:
            revoked = [register.revoke(name, role) for name in dict.fromkeys(several(names))]
            withdraw(store, register)
        return _outcome(store, register, revoked=revoked)


def acl(
    scenario: scenarios.ScenarioSource | None = None,
    *,
    fleet: str | None = None,
    prefix: str = DEFAULT_PREFIX,
    user_prefix: str = "",
    readers: Iterable[str] = (),
    parties: Parties | None = None,
) -> str:
    """The lines for the `acl_file` of a Mosquitto that knows its users by name and password."""
    loaded = None if scenario is None else scenarios.load(scenario)
    members, topics = members_of(loaded, readers, parties or {}), topics_of(fleet, prefix, loaded)
    if not members:
        raise InputError("there is nobody to list; give a SCENARIO, --party or --reader")
    if not re.fullmatch(r"[\w.@-]{0,100}", user_prefix):
        raise InputError(
            f"--user-prefix cannot be {quote(user_prefix)}; use letters, digits, and . _ - @"
        )
    return mosquitto.acl(member.grant(user_prefix + member.service, topics) for member in members)


def compose(
    scenario: scenarios.ScenarioSource,
    *,
    out: FilePath,
    period: float = 0.1,
    rounds: int | None = None,
    image: str = "fleetfuse",
) -> Deployment:
    """Provision a testbed in `out`, and write its `compose.yaml`. Each call names a new log."""
    source = _read(scenario, rounds=rounds)
    assert source is not None
    members = members_of(source.scenario, (), {})
    check_period(period)
    if not re.fullmatch(r"\w[\w./:@-]*", image, re.ASCII):
        raise InputError(f"--image cannot be {quote(image)}; write NAME or NAME:TAG")
    with opened(Path(out)) as store, _writing(store, testbed=True) as register:
        register.hosts, register.period = [BROKER], period
        issued = issue(store, register, members, source)
        write_compose(store, register, source.scenario, image)
        return _outcome(store, register, issued=issued)


def _read(source: scenarios.ScenarioSource | None, **overrides: object) -> Fleet | None:
    if source is None:
        return None
    table = scenarios.read(source)
    with located(scenarios.title(source)):
        return Fleet(table, resolve(table, **overrides))


def _check_listener(port: int | None, bind: str | None) -> None:
    if port is not None and not 0 < port < 2**16:
        raise InputError(f"--port cannot be {quote(port)}; give 1 to 65,535")
    try:
        if bind is not None:
            ipaddress.ip_address(bind.replace("%", "?"))  # a zone may hold any text
    except ValueError:
        raise InputError(f"--bind cannot be {quote(bind)}; give an IP") from None


@contextmanager
def _writing(store: Store, *, testbed: bool) -> Iterator[Register]:
    store.register()  # a folder of other files is refused before the lock's file is left there
    with store.locked():
        register = store.register() or Register(testbed=testbed)
        if register.testbed != testbed:
            maker = "compose" if register.testbed else "provision"
            raise InputError(f"{store.root} was made by `fleetfuse {maker}`; choose another --out")
        yield register


def _outcome(
    store: Store,
    register: Register,
    *,
    issued: Iterable[Member] = (),
    revoked: Iterable[Member] = (),
) -> Deployment:
    folders = [BROKER, *(entry.member.folder for entry in register.serving)]
    return Deployment(
        folder=store.root,
        testbed=register.testbed,
        broker=str(register.address),
        log=register.log if register.runs else None,
        issued=[member.folder for member in issued],
        revoked=[member.folder for member in revoked],
        changed=[folder for folder in folders if folder in store.changed],
    )
