"""Running a fleet on this machine."""

import logging
from pathlib import Path
from typing import Unpack

from fleetfuse import folders, scenarios
from fleetfuse.api import FilePath, Progress
from fleetfuse.api.logs import analyze
from fleetfuse.api.places import check_period
from fleetfuse.testbed import launcher
from fleetfuse.testbed.recording import read_recording
from fusion_core.address import Address, Login, check_keywords
from fusion_core.errors import InputError, located
from fusion_core.rules import Protocol
from fusion_core.spans import Span
from impact_analysis.analysis import Analysis

logger = logging.getLogger("fleetfuse")

REPORT_NAME = "report.html"


def run(
    scenario: scenarios.ScenarioSource = "paper",
    *,
    out: FilePath | None = None,
    protocol: Protocol | None = None,
    rounds: int | None = None,
    seed: int | None = None,
    data: FilePath | None = None,
    rows: str | None = None,
    label: str | None = None,
    broker: str | None = None,
    processes: int | None = None,
    period: float | None = None,
    report: bool = True,
    on_progress: Progress | None = None,
    **login: Unpack[Login],
) -> Analysis:
    """Run a scenario over MQTT, log it in the folder `out`, and analyse the log.

    The agents draw their observations from their models, or with `data` read them from the `rows`
    of a CSV (such as "501:"), whose column `label` may hold the truth. `broker` is the URL of an
    existing broker to use in place of the embedded one, and the server and every agent share the
    `login` there. With a `period`, rounds close after so many seconds, and not when all have
    answered. All input is checked before any process starts. Unless `report` is false, the folder
    also gets report.html.
    """
    if data is None and (rows is not None or label is not None):
        raise InputError("--rows and --label choose from a recording, so they need --data")
    check_keywords(login)
    if broker is None and any(login.values()):
        raise InputError("a login or a certificate is for a broker of your own; give --broker")
    if period is not None:
        check_period(period)
    loaded = scenarios.load(scenario, protocol=protocol, rounds=rounds, seed=seed, label=label)
    with located(scenarios.title(scenario)):
        loaded.check_runnable(emulated=data is None)
    address = None if broker is None else Address.of(broker, **login)
    path = folders.fresh_folder(Path(scenarios.title(scenario)).stem) if out is None else Path(out)
    folders.check_unused(path)
    recording = None
    if data is not None:
        recording = read_recording(
            Path(data),
            loaded,
            Span.parse("rows", rows),
            most_rounds=rounds,
            label_required=bool(label),
        )
        loaded = recording.scenario
    packs = launcher.pack_agents(loaded.agents, processes)

    for notice in loaded.unused(emulated=data is None, real_time=period is not None):
        logger.warning(notice)

    with folders.created(path):
        launcher.launch(loaded, recording, packs, path, address, period, on_progress)
    if not report:
        return analyze(path)
    from fleetfuse.api import drawing  # matplotlib is slow to load

    return drawing.report(path, path / REPORT_NAME)
