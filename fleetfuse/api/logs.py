"""Reading the log of a run."""

import logging
import math
from pathlib import Path
from typing import TYPE_CHECKING

from fleetfuse.api import FilePath, Progress, Time
from fusion_core.errors import InputError
from fusion_core.files import create_text
from fusion_core.runlog import RunLog, Window
from fusion_core.spans import Span
from impact_analysis.export import write_rounds, write_uplinks
from impact_analysis.history import History, read_history
from impact_analysis.labels import Labels
from impact_analysis.times import parse_time
from impact_analysis.view import View

if TYPE_CHECKING:
    from impact_analysis.analysis import Analysis

logger = logging.getLogger("fleetfuse")


def analyze(
    run: FilePath,
    *,
    rounds: str | None = None,
    since: Time | None = None,
    until: Time | None = None,
    labels: FilePath | None = None,
    label: str | None = None,
    on_progress: Progress | None = None,
) -> "Analysis":
    """Measure every agent's impact from a run's log alone, and compare the run with the theory.

    `rounds` (such as "500:900"), `since` and `until` choose a part of the run. `labels` is a CSV
    that says what was true, by round or by time, in the column `label`.
    """
    from impact_analysis.analysis import examine  # it needs SciPy, and an export does not

    view = view_of(run, window_of(rounds, since, until), labels, label, on_progress)
    return examine(view).analysis


def history(
    run: FilePath,
    *,
    rounds: str | None = None,
    since: Time | None = None,
    until: Time | None = None,
) -> History:
    """A run's rounds as arrays, all in memory."""
    return read_history(view_of(run, window_of(rounds, since, until)))


def export(
    run: FilePath,
    out: FilePath,
    *,
    uplinks: bool = False,
    rounds: str | None = None,
    since: Time | None = None,
    until: Time | None = None,
    force: bool = False,
    on_progress: Progress | None = None,
) -> None:
    """Write a CSV with a row for each round of a run, or for each uplink."""
    view = view_of(run, window_of(rounds, since, until), on_progress=on_progress)
    with create_text(Path(out), force=force) as file:
        (write_uplinks if uplinks else write_rounds)(view, file)
    for note in view.log.provenance.notes:
        logger.warning("%s", note)


def window_of(rounds: str | None, since: Time | None, until: Time | None) -> Window:
    span = Span.parse("rounds", rounds)
    return Window(
        span.first,
        span.last or math.inf,
        -math.inf if since is None else parse_time(since),
        math.inf if until is None else parse_time(until),
    )


def view_of(
    run: FilePath,
    window: Window,
    labels: FilePath | None = None,
    label: str | None = None,
    on_progress: Progress | None = None,
) -> View:
    if labels is None and label is not None:
        raise InputError("--label names a column of the file that --labels gives, so it needs one")
    log = RunLog(Path(run))
    read = None if labels is None else Labels.read(Path(labels), log.scenario, label)
    return View(log, window, read, on_progress)
