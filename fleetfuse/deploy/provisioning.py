"""Issuing and revoking certificates, and bringing a deployment's folders up to date.

New keys are written first, then the register, then all that follows from it. A key that the
register lacks has no topics. So a command that is cut short does no harm, and can be run again.
"""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

from broker import mosquitto
from broker.certificates import Authority, key_pem, new_key, read_key, statement
from fleetfuse.deploy import settings
from fleetfuse.deploy.members import SERVER, Member
from fleetfuse.deploy.register import Entry, Register
from fleetfuse.deploy.store import AUTHORITY, Store
from fleetfuse.deploy.variables import ENV_FILE, env_file
from fusion_core.address import CA_FILE, CERT_FILE, KEY_FILE
from fusion_core.errors import listing, located
from fusion_core.scenario import Scenario

logger = logging.getLogger("fleetfuse")

BROKER = "broker"

_CA_KEY, _CA_CERT = f"{AUTHORITY}/ca.key", f"{AUTHORITY}/{CA_FILE}"


class Fleet(NamedTuple):
    """A scenario as it was written, and as it resolves."""

    table: Mapping[str, Any]
    scenario: Scenario


def issue(
    store: Store, register: Register, members: list[Member], fleet: Fleet | None
) -> list[Member]:
    """Give a key to each member that has none, and settings to all. It returns the former."""
    founded = bool(register.entries or register.revoked)
    new = register.admit(members)
    if not founded:
        _found(store, register.testbed)
    authority = _authority(store)
    for entry in new:
        key, folder = new_key(), entry.member.folder
        store.put_key(f"{folder}/{KEY_FILE}", key_pem(key))
        store.put(f"{folder}/{CERT_FILE}", authority.certify_client(key, entry.user, entry.serial))
    if fleet is not None:
        register.follow(fleet.scenario)
    store.save(register)

    _write_broker(store, register, authority)
    _write_access(store, register, authority)
    for entry in register.serving:
        folder, variables = entry.member.folder, settings.variables(entry.member, register)
        store.put(f"{folder}/{CA_FILE}", authority.pem)
        store.put_text(f"{folder}/{ENV_FILE}", env_file(variables))
    if fleet is not None:
        _write_scenarios(store, fleet, register.topics.fleet)
    _tell_of_gaps(store, register.entries)
    return [entry.member for entry in new]


def withdraw(store: Store, register: Register) -> None:
    """The register goes last here, so that it never calls revoked what the broker's files allow."""
    _write_access(store, register, _authority(store))
    store.save(register)


def _found(store: Store, testbed: bool) -> None:
    store.save(Register(testbed=testbed))  # it marks the folder as ours
    store.put_text(".gitignore", "# There are private keys in here.\n*\n")
    authority = Authority.create()
    store.put_key(_CA_KEY, key_pem(authority.key))
    store.put(_CA_CERT, authority.pem)


def _authority(store: Store) -> Authority:
    with located(store.root / _CA_KEY):
        return Authority.read(store.read(_CA_KEY), store.read(_CA_CERT))


def _write_broker(store: Store, register: Register, authority: Authority) -> None:
    key_file = f"{BROKER}/{mosquitto.KEY_FILE}"
    if not store.has(key_file):
        store.put_key(key_file, key_pem(new_key()))
    with located(store.root / key_file):
        key = read_key(store.read(key_file))
    certificate = authority.certify_broker(key, sorted(register.hosts))
    _renew(store, f"{BROKER}/{mosquitto.CERT_FILE}", certificate)
    store.put(f"{BROKER}/{CA_FILE}", authority.pem)
    config = mosquitto.config(register.port, register.bind)
    store.put_text(f"{BROKER}/{mosquitto.CONFIG_FILE}", config)


def _write_access(store: Store, register: Register, authority: Authority) -> None:
    """The ACL silences a connection that is open, and the revocation list stops the next."""
    topics = register.topics
    grants = (entry.member.grant(entry.user, topics) for entry in register.serving)
    store.put_text(f"{BROKER}/{mosquitto.ACL_FILE}", mosquitto.acl(grants))
    _renew(store, f"{BROKER}/{mosquitto.CRL_FILE}", authority.revocation_list(register.revoked))


def _renew(store: Store, name: str, signed: bytes) -> None:
    if not store.has(name) or statement(store.read(name)) != statement(signed):
        store.put(name, signed)


def _write_scenarios(store: Store, fleet: Fleet, name: str) -> None:
    whole = settings.whole_scenario(fleet.table, name)
    store.put_text(f"{SERVER.folder}/{settings.SCENARIO_FILE}", whole)
    for agent, text in settings.own_scenarios(fleet.scenario, name):
        store.put_text(f"{Member('agent', agent.name).folder}/{settings.SCENARIO_FILE}", text)


def _tell_of_gaps(store: Store, entries: list[Entry]) -> None:
    members = [entry.member for entry in entries if not entry.retired]
    links = {(member.name, other) for member in members for other in member.neighbours}
    gaps = {
        "no longer in the scenario, so without topics, but not revoked": [
            entry.member.name for entry in entries if entry.retired
        ],
        "no key is left here; if it is lost, revoke it and provision again": [
            member.folder for member in members if not store.has(f"{member.folder}/{KEY_FILE}")
        ],
        "a link needs both its ends, and no --party has given": sorted(
            f"{other}={name}" for name, other in links if (other, name) not in links
        ),
    }
    for gap, names in gaps.items():
        if names:
            logger.warning("%s: %s", gap, listing(names))
