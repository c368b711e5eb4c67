"""A unit for the broker, the server and each agent, and a script that installs its folder."""

from fleetfuse.deploy.provisioning import BROKER
from fleetfuse.deploy.register import Register
from fleetfuse.deploy.store import Store
from fleetfuse.deploy.templates import render

_USERS = {BROKER: "mosquitto", "server": "fleetfuse-server", "agent": "fleetfuse-agent"}
_PATH = "/opt/fleetfuse/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def write_units(store: Store, register: Register) -> None:
    _write(store, BROKER, BROKER, BROKER)
    for member in (entry.member for entry in register.serving):
        if member.role in _USERS:
            _write(store, member.role, member.service, member.folder)


def _write(store: Store, role: str, service: str, folder: str) -> None:
    unit = f"fleetfuse-{service}"
    values = {"role": role, "unit": unit, "user": _USERS[role], "path": _PATH}
    values["home"] = f"/etc/fleetfuse/{folder}"
    store.put_text(f"{folder}/{unit}.service", render("unit.service", **values))
    store.put_text(f"{folder}/install.sh", render("install.sh", **values))
