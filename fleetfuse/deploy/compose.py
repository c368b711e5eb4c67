"""The Compose file of a testbed.

A key can be read by its owner alone, so each container runs as the owner of the folder. Where that
would be root, the mounted folders are given to the image's own user.
"""

import hashlib
import logging
import os

from fleetfuse.deploy import settings
from fleetfuse.deploy.members import OPERATOR, SERVER
from fleetfuse.deploy.provisioning import BROKER
from fleetfuse.deploy.register import Register
from fleetfuse.deploy.store import AUTHORITY, Store, as_root
from fleetfuse.deploy.templates import render
from fusion_core.address import CA_FILE
from fusion_core.errors import InputError
from fusion_core.scenario import Scenario

logger = logging.getLogger("fleetfuse")

_IMAGE_USER = 65532  # as in docker/Dockerfile
_RESULTS, _LOGS = "results", "/var/lib/fleetfuse"


def write_compose(store: Store, register: Register, scenario: Scenario, image: str) -> None:
    members = [entry.member for entry in register.serving]
    store.folder(_RESULTS)
    owner = (store.root / BROKER).stat()
    user = (owner.st_uid, owner.st_gid) if owner.st_uid else (_IMAGE_USER, _IMAGE_USER)
    if as_root():
        for folder in (BROKER, _RESULTS, *(member.folder for member in members)):
            for path in (store.root / folder, *(store.root / folder).iterdir()):
                os.chown(path, *user, follow_symlinks=False)

    variables = {member: settings.variables(member, register) for member in members}
    log = f"{_LOGS}/{register.log}"
    variables[SERVER] |= {"FLEETFUSE_OUT": log, "FLEETFUSE_ROUNDS": str(scenario.rounds)}
    text = render(
        "compose.yaml",
        # Two testbeds in folders of one name must not share a volume.
        project=hashlib.sha256(store.read(f"{AUTHORITY}/{CA_FILE}")).hexdigest()[:8],
        image=image,
        user=user,
        port=register.port,
        logs=_LOGS,
        run=register.log,
        server=SERVER,
        operator=OPERATOR,
        agents=[member for member in members if member.role == "agent"],
        variables=variables,
    )
    store.put_text("compose.yaml", text)
    try:
        scenario.check_runnable(emulated=True)
    except InputError:
        logger.warning(
            "this scenario cannot be emulated in full; give each agent that lacks a truth or a "
            "model a FLEETFUSE_SENSOR, in a file local.env in its folder"
        )
