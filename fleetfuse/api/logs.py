"""Reading the log of a run."""

from pathlib import Path

from fleetfuse.api import FilePath
from fusion_core.errors import InputError
from fusion_core.files import create_text
from fusion_core.runlog import RunLog
from fusion_core.runlog.records import SEGMENT_PATTERN
from impact_analysis import analysis
from impact_analysis.export import write_rounds, write_uplinks


def analyze(run: FilePath) -> analysis.Analysis:
    """Measure a run from its log alone, and compare it with the theory."""
    return analysis.analyze(RunLog(Path(run)))


def export(run: FilePath, out: FilePath, *, uplinks: bool = False, force: bool = False) -> None:
    """Write a CSV with a row for each round of a run, or for each uplink."""
    log = RunLog(Path(run))
    if Path(out).match(SEGMENT_PATTERN):
        raise InputError(f"{out}: this name belongs to a run's log; choose another")
    with create_text(Path(out), force=force) as file:
        (write_uplinks if uplinks else write_rounds)(log, file)
