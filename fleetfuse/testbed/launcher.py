"""One run, from the broker's start to the last round."""

import logging
import os
import secrets
from pathlib import Path

from msgspec.structs import replace

from fleetfuse.api import Progress
from fleetfuse.testbed.children import Children
from fleetfuse.testbed.jobs import BrokerJob, FleetJob, ServerJob
from fleetfuse.testbed.recording import Recording
from fusion_core.address import LOOPBACK, Address
from fusion_core.cores import usable_cores
from fusion_core.errors import InputError, RunError, quote
from fusion_core.files import LOG_SUFFIX
from fusion_core.runlog import Origin
from fusion_core.scenario import Agent, Scenario
from fusion_core.topics import Topics

logger = logging.getLogger("fleetfuse")

MAX_PROCESSES = 512
_UNPACKED_AGENTS = 64  # a process for each of these takes about 2.5 GiB


def pack_agents(agents: tuple[Agent, ...], processes: int | None) -> list[tuple[Agent, ...]]:
    """The agents of each process."""
    if processes is None:
        processes = len(agents)
        if processes > _UNPACKED_AGENTS:
            processes = min(usable_cores(), _UNPACKED_AGENTS)
            logger.warning(
                "packing %d agents into %d processes; --processes chooses", len(agents), processes
            )
    if not 1 <= processes <= MAX_PROCESSES:
        raise InputError(f"--processes cannot be {processes}; give 1 to {MAX_PROCESSES}")
    return [agents[first::processes] for first in range(min(processes, len(agents)))]


def launch(
    scenario: Scenario,
    recording: Recording | None,
    packs: list[tuple[Agent, ...]],
    folder: Path,
    address: Address | None,
    period: float | None,
    on_progress: Progress | None,
) -> None:
    # Topics of the run's own keep it apart from any other on the broker, even of the same fleet.
    topics = Topics("/".join(filter(None, [scenario.fleet, f"run-{secrets.token_hex(6)}"])))
    origin: Origin = "emulated" if recording is None else "recorded"
    labels = (
        [] if recording is None or recording.labels is None else [recording.labels.astype(float)]
    )
    with Children() as children:
        address = address or start_broker(children)
        job = ServerJob(
            address, topics, scenario, origin, period, os.fsencode(folder), bool(labels)
        )
        server = children.start("server", "the fusion server", job, labels)
        for pack in packs:
            title = f"agent {quote(pack[0].name)}"
            if len(pack) > 1:
                title = f"the process of {title} and {len(pack) - 1} more"
            own = replace(scenario, agents=pack, interventions=())
            rows = [recording.observations[agent.name] for agent in pack] if recording else []
            children.start("agents", title, FleetJob(address, topics, own, origin, period), rows)
        try:
            for rounds in children.reports(server):
                if on_progress is not None:
                    on_progress(rounds, scenario.rounds)
        except (RunError, KeyboardInterrupt) as error:
            if any(folder.glob(f"*{LOG_SUFFIX}")):
                error.add_note(f"the rounds so far are logged in {folder}")
            raise


def start_broker(children: Children) -> Address:
    secret = secrets.token_urlsafe(24)
    broker = children.start("broker", "the broker", BrokerJob(secret))
    port = next(children.reports(broker))
    return Address(LOOPBACK, port, user="fleetfuse", password=secret)
