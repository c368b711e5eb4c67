"""The results that are pictures: a run's report, and the paper's figures."""

from pathlib import Path

from fleetfuse import scenarios
from fleetfuse.api import FilePath, Progress, Time
from fleetfuse.api.logs import view_of, window_of
from fusion_core.files import check_writable, create_text
from fusion_core.scenario.reader import resolve
from impact_analysis.analysis import Analysis, examine
from impact_analysis.report import render
from impact_analysis.reproduction import PaperFigure, reproduce_figures


def report(
    run: FilePath,
    out: FilePath,
    *,
    rounds: str | None = None,
    since: Time | None = None,
    until: Time | None = None,
    labels: FilePath | None = None,
    label: str | None = None,
    force: bool = False,
    on_progress: Progress | None = None,
) -> Analysis:
    """Write a run's findings and plots as one HTML file. The other arguments are `analyze`'s."""
    check_writable(Path(out), force=force)
    view = view_of(run, window_of(rounds, since, until), labels, label, on_progress)
    examination = examine(view)
    with create_text(Path(out), force=force) as file:
        file.write(render(view, examination))
    return examination.analysis


def reproduce(
    out: FilePath = "figures",
    *,
    trials: int = 1000,
    rounds: int = 500,
    seed: int | None = None,
    force: bool = False,
    on_progress: Progress | None = None,
) -> dict[str, PaperFigure]:
    """Draw the paper's figures "3a", "3b", "3c" and "4" into a folder, each with its numbers."""
    paper = resolve(scenarios.read(scenarios.BUNDLED["paper"]), rounds=rounds, seed=seed)
    return reproduce_figures(paper, Path(out), trials, force=force, on_progress=on_progress)
