"""Running a fleet on this machine."""

from pathlib import Path

from fleetfuse import scenarios
from fleetfuse.api import FilePath
from fleetfuse.testbed import folder, launcher
from fleetfuse.testbed.recording import read_recording
from fusion_core.address import Address
from fusion_core.errors import InputError, RunError, located
from fusion_core.rules import Protocol
from fusion_core.runlog import RunLog
from fusion_core.tables import RowRange
from impact_analysis.analysis import Analysis, analyze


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
    on_progress: launcher.Progress | None = None,
) -> Analysis:
    """Run a scenario over MQTT, log it in the folder `out`, and analyse the log.

    The agents draw their observations from their models, or with `data` read them from the `rows`
    of a CSV (such as "501:"), whose column `label` may hold the truth. `broker` is the URL of an
    existing broker to use in place of the embedded one. All input is checked before any process
    starts.
    """
    if data is None and (rows is not None or label is not None):
        raise InputError("--rows and --label choose from a recording, so they need --data")
    loaded = scenarios.load(scenario, protocol=protocol, rounds=rounds, seed=seed, label=label)
    with located(scenarios.title(scenario)):
        launcher.check_runnable(loaded, "emulated" if data is None else "recorded")
    address = None if broker is None else Address.parse(broker)
    path = folder.fresh_folder(Path(scenarios.title(scenario)).stem) if out is None else Path(out)
    folder.check_unused(path)
    recording = None
    if data is not None:
        recording = read_recording(
            Path(data), loaded, RowRange.parse(rows), most_rounds=rounds, label_required=bool(label)
        )
        loaded = recording.scenario
    packs = launcher.pack_agents(loaded.agents, processes)

    with folder.created(path):
        try:
            launcher.launch(loaded, recording, packs, path, address, on_progress)
        except (RunError, KeyboardInterrupt) as error:
            if any(path.iterdir()):
                error.add_note(f"the rounds so far are logged in {path}")
            raise
    return analyze(RunLog(path))
