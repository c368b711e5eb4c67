"""The figures of the paper's section IV: simulation as points, over the theory as lines."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from msgspec.structs import replace
from numpy.typing import NDArray

from fusion_core.arrays import Floats
from fusion_core.files import check_writable, create_bytes, create_text
from fusion_core.rules import Pin, normalise
from fusion_core.scenario import Intervention, Scenario
from impact_analysis.export import write_table
from impact_analysis.plotting import MUTED, VARIANTS, Variant, encoded, styled
from impact_analysis.simulation.monte_carlo import (
    Simulation,
    check_simulation,
    checked_counts,
    simulate,
)
from impact_analysis.theory.impact import jain_index
from impact_analysis.theory.prediction import predict

_TITLES = {
    "3a": "Fig. 3a: the log-ratio over time, with agent 1 pinned to uniform",
    "3b": "Fig. 3b: agent 1's impact against its participation",
    "3c": "Fig. 3c: the steady log-ratio against the strength of agent 1's lie",
    "4": "Fig. 4: each agent's share of the impact",
}
_PARTICIPATIONS = np.arange(1, 11) / 10
_STRENGTHS = np.arange(0.0, 21, 2)

Numbers = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class PaperFigure:
    title: str
    image: Path
    table: Path
    numbers: Numbers
    """The table's columns."""


class _Paper:
    """The paper's fleet, and variations on it."""

    def __init__(self, base: Scenario, trials: int, count: Callable[[int], None]) -> None:
        self._base, self._trials, self._count = base, trials, count
        self.agents = len(base.agents)

    def scenario(
        self, variant: Variant, agent: int = 0, strength: float = 0, p: float | None = None
    ) -> Scenario:
        """With this agent pinned to a lie of that strength, and speaking with probability p."""
        agents = list(self._base.agents)
        if p is not None:
            agents[agent] = replace(agents[agent], participation=p)
        belief = normalise(np.array([-strength, 0.0]))
        pin = Intervention(Pin(agent, tuple(belief.tolist()), variant.idle), 1, self._base.rounds)
        return replace(
            self._base, agents=tuple(agents), interventions=(pin,), protocol=variant.protocol
        )

    def simulated(self, *pins: dict[str, Any], p: float | None = None) -> list[list[Simulation]]:
        """For each of these pins, one for each variant, all on the same draws."""
        scenarios = [self.scenario(variant, **pin, p=p) for pin in pins for variant in VARIANTS]
        results = iter(simulate(scenarios, self._trials))
        self._count(len(pins))
        return [[next(results) for _ in VARIANTS] for _ in pins]


def reproduce_figures(
    scenario: Scenario,
    folder: Path,
    trials: int,
    *,
    force: bool,
    on_progress: Callable[[int, int], None] | None,
) -> dict[str, PaperFigure]:
    """`scenario` is the paper's."""
    trials, _ = checked_counts(trials)
    check_simulation(scenario)
    for name, suffix in itertools.product(_TITLES, ("png", "csv")):
        check_writable(folder / f"fig{name}.{suffix}", force=force)
    done, total = 0, 1 + len(_PARTICIPATIONS) + len(_STRENGTHS) + len(scenario.agents)

    def count(more: int) -> None:
        nonlocal done
        done += more
        if on_progress is not None:
            on_progress(done, total)

    paper = _Paper(scenario, trials, count)
    figures, images = {}, {}
    for name, draw in zip(_TITLES, (_over_time, _participation, _lie, _shares), strict=True):
        result = PaperFigure(
            _TITLES[name], folder / f"fig{name}.png", folder / f"fig{name}.csv", {}
        )
        with styled():
            figure = Figure(figsize=(8, 4.8))
            axes = figure.subplots()
            result.numbers.update(draw(paper, axes))
            axes.set_title(result.title, loc="left")
            note = f"points: the mean of {trials:,} runs of {scenario.rounds:,} rounds"
            theory = "bars" if name == "4" else "lines"
            figure.supxlabel(f"{theory}: theory; {note}", color=MUTED, size=9)
            images[name] = encoded(figure, "png")
        figures[name] = result
    for name, result in figures.items():  # only now, so that Ctrl-C leaves nothing in a rerun's way
        with create_bytes(result.image, force=force) as image:
            image.write(images[name])
        with create_text(result.table, force=force) as file:
            write_table({key: column.tolist() for key, column in result.numbers.items()}, file)
    return figures


def _over_time(paper: _Paper, axes: Axes) -> Numbers:
    [results] = paper.simulated({})
    rounds = np.arange(1, results[0].rounds + 1)
    shown = np.unique(np.rint(np.linspace(0, 1, 30) ** 1.6 * (len(rounds) - 1)).astype(int))
    for variant, result in zip(VARIANTS, results, strict=True):
        axes.plot(rounds, result.theory_mean[:, 1], **variant.line)
        axes.plot(rounds[shown], result.mean[shown, 1], **variant.points)
        axes.annotate(
            f" {result.log_ratio['H1'].theory:.3f}",
            (1, result.theory_mean[-1, 1]),
            xycoords=("axes fraction", "data"),
            va="center",
        )
    axes.set(xlabel="round", ylabel="mean log-ratio of the truth (nats)", ylim=(0, None))
    _legend(axes, "lower right")
    return _tidy(
        "round",
        rounds,
        simulated=[result.mean[:, 1] for result in results],
        theory=[result.theory_mean[:, 1] for result in results],
        steady_state=[[result.log_ratio["H1"].theory] * len(rounds) for result in results],
    )


def _participation(paper: _Paper, axes: Axes) -> Numbers:
    results = [paper.simulated({}, p=p)[0] for p in _PARTICIPATIONS.tolist()]
    numbers = _estimates("participation", _PARTICIPATIONS, results, lambda result: result.impact)
    fine = np.linspace(0.02, 1, 50)
    for variant, simulated in zip(VARIANTS, _by_variant(numbers["simulated"]), strict=True):
        curve = [predict(paper.scenario(variant, p=p), "silent").impact for p in fine.tolist()]
        axes.plot(fine, curve, **variant.line)
        axes.plot(_PARTICIPATIONS, simulated, **variant.points)
    axes.set(xlabel="participation of agent 1", ylabel="impact of agent 1", ylim=(-0.01, 0.31))
    _legend(axes, "upper left", columns=2)
    return numbers


def _lie(paper: _Paper, axes: Axes) -> Numbers:
    results = paper.simulated(*({"strength": strength} for strength in _STRENGTHS.tolist()))
    numbers = _estimates("strength", _STRENGTHS, results, lambda result: result.log_ratio["H1"])
    series = _by_variant(numbers["theory"]), _by_variant(numbers["simulated"])
    for variant, theory, simulated in zip(VARIANTS, *series, strict=True):
        axes.plot(_STRENGTHS, theory, **variant.line)
        axes.plot(_STRENGTHS, simulated, **variant.points)
    first = next(iter(predict(paper.scenario(VARIANTS[-1]), "silent").agents.values()))
    threshold = (first.threshold or {})["H1"]
    axes.axvline(threshold, color=MUTED, linewidth=0.8)
    text = f" eq. 17: at {threshold:.3f}, symmetric crosses idle uniform.\n"
    text += " It never crosses idle silent."
    axes.annotate(text, (threshold, 2.5), va="top")
    axes.set(
        xlabel="strength of the lie: log μ(wrong)/μ(truth) of agent 1 (nats)",
        ylabel="steady log-ratio of the truth (nats)",
        xticks=_STRENGTHS,
    )
    _legend(axes, "lower left")
    return numbers


def _shares(paper: _Paper, axes: Axes) -> Numbers:
    agents = np.arange(1, paper.agents + 1)
    results = paper.simulated(*({"agent": agent} for agent in range(paper.agents)))
    numbers = _estimates("agent", agents, results, lambda result: result.impact)
    for kind in ("simulated", "theory"):
        impacts = _by_variant(numbers[kind])
        numbers[f"share_{kind}"] = (impacts / impacts.sum(axis=1, keepdims=True)).ravel()
    series = _by_variant(numbers["share_theory"]), _by_variant(numbers["share_simulated"])
    for n, (variant, theory, simulated) in enumerate(zip(VARIANTS, *series, strict=True)):
        places, hatched = agents + 0.2 * (n - 1.5), variant.idle == "uniform"
        axes.bar(
            places,
            theory,
            0.18,
            facecolor="white" if hatched else variant.colour,
            edgecolor=variant.colour,
            hatch="////" if hatched else None,
            label=f"{variant.label}: Jain's index {jain_index(theory):.3f}",
        )
        axes.plot(places, simulated, "k.")
    axes.set(xlabel="agent", ylabel="share of the total impact", xticks=agents)
    axes.legend(loc="upper right")
    return numbers


def _estimates(
    name: str, x: NDArray[Any], results: list[list[Simulation]], pick: Callable[[Simulation], Any]
) -> Numbers:
    by_variant = list(zip(*results, strict=True))
    fields = {"simulated": "measured", "low": "low", "high": "high", "theory": "theory"}
    columns = {
        column: [[getattr(pick(result), field) for result in each] for each in by_variant]
        for column, field in fields.items()
    }
    return _tidy(name, x, **columns, settled=[[r.settled for r in each] for each in by_variant])


def _tidy(name: str, x: NDArray[Any], **columns: Sequence[Any]) -> Numbers:
    """A row for each variant and value of x, from columns (variants, values)."""
    return {
        "protocol": np.repeat([variant.protocol for variant in VARIANTS], len(x)),
        "idle": np.repeat([variant.idle for variant in VARIANTS], len(x)),
        name: np.tile(x, len(VARIANTS)),
    } | {key: np.ravel(values) for key, values in columns.items()}


def _by_variant(column: Floats) -> Floats:
    return column.reshape(len(VARIANTS), -1)


def _legend(axes: Axes, place: Any, columns: int = 1) -> None:
    handles = [Line2D([], [], **(v.points | v.line), label=v.label) for v in VARIANTS]
    axes.legend(handles=handles, loc=place, ncols=columns)
