"""The report's plots. Each shows a bounded number of agents and hypotheses."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fusion_core.rules import UNKNOWN
from impact_analysis.analysis import Analysis
from impact_analysis.plotting import HYPOTHESIS_COLOURS, INK, MUTED, PROTOCOLS
from impact_analysis.report.outlook import Outlook
from impact_analysis.report.traces import Traces
from impact_analysis.wording import theory_title

MOST_AGENTS = 20
_WIDTH = 9.0
_OTHER = "#BBBBBB"
_ASIDE = "#CC3311"


def belief_over_time(analysis: Analysis, traces: Traces, hypotheses: Sequence[str]) -> Figure:
    figure = Figure(figsize=(_WIDTH, 5.2))
    ribbon, belief, margin = figure.subplots(3, sharex=True, height_ratios=[1, 8, 10])
    middle = (traces.edges[1:] + traces.edges[:-1]) / 2
    shown = np.sort(np.argsort(-traces.belief.sum(axis=0))[: len(HYPOTHESIS_COLOURS)])
    colours = dict(zip(shown.tolist(), HYPOTHESIS_COLOURS, strict=False))
    keys = [(_short(hypotheses[h]), colour) for h, colour in colours.items()]
    keys += [("the others", _OTHER)] * (len(hypotheses) > len(shown))
    patches = [Patch(color=colour) for _, colour in keys]
    figure.legend(patches, [name for name, _ in keys], loc="outside upper center", ncols=4)

    palette = [colours.get(h, _OTHER) for h in range(len(hypotheses))]
    ribbon.imshow(
        np.ma.masked_equal(traces.truth, UNKNOWN)[None],
        cmap=ListedColormap(palette),
        vmin=-0.5,
        vmax=len(hypotheses) - 0.5,
        extent=(traces.edges[0], traces.edges[-1], 0, 1),
        aspect="auto",
        interpolation="none",
    )
    labelled = bool((traces.truth != UNKNOWN).any())
    ribbon.set_yticks([0.5], ["truth" if labelled else "no truth"])
    ribbon.grid(False)
    ribbon.tick_params(length=0)
    ribbon.spines[:].set_visible(False)

    layers = np.vstack([traces.belief[:, shown].T, 1 - traces.belief[:, shown].sum(axis=1)])
    layers = np.hstack([layers, layers[:, -1:]])
    belief.stackplot(traces.edges, layers, colors=[*colours.values(), _OTHER], step="post", lw=0)
    belief.set(ylim=(0, 1), ylabel="fused belief")

    colour, dot = PROTOCOLS[analysis.protocol].colour, "." if len(middle) < 20 else ""
    margin.fill_between(middle, traces.lowest, traces.highest, color=colour, alpha=0.25, lw=0)
    margin.plot(middle, traces.margin, color=colour, lw=1.3, marker=dot, label="measured")
    if not np.isnan(traces.theory).all():
        label = f"{theory_title(analysis)}: the mean"
        margin.plot(middle, traces.theory, color=INK, lw=1.2, ls="--", label=label)
    margin.axhline(0, color=MUTED, lw=0.8)
    margin.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, borderpad=0)
    decision = "decision\nwith nobody pinned" if analysis.pinned else "decision"
    margin.set_ylabel(f"log-ratio of the {'truth' if labelled else decision} (nats)")
    _rounds_axis(margin, traces)
    return figure


def ranking(analysis: Analysis) -> Figure:
    names = analysis.ranking[:MOST_AGENTS]
    agents, rows = [analysis.agents[name] for name in names], np.arange(len(names))
    figure = Figure(figsize=(_WIDTH, 1.3 + 0.26 * len(names)))
    impact, flipped = figure.subplots(1, 2, sharey=True, width_ratios=[3, 2])
    colour = PROTOCOLS[analysis.protocol].colour
    impact.hlines(rows, [a.impact.low for a in agents], [a.impact.high for a in agents], colour)
    measured = [agent.impact.measured for agent in agents]
    impact.plot(measured, rows, "o", color=colour, label="measured, with its 95% interval")
    theory = [agent.impact.theory for agent in agents]
    if not np.isnan(theory).all():
        impact.plot(theory, rows, "|", color=INK, ms=11, mew=1.5, label=theory_title(analysis))
    impact.axvline(0, color=MUTED, lw=0.8)
    impact.set_xlabel("impact")
    _agents_axis(impact, names)
    most = np.nan_to_num([agent.flipped for agent in agents]).max()
    flipped.barh(rows, [agent.flipped for agent in agents], 0.6, color=colour)
    flipped.set(xlabel="decisions flipped", xlim=(0, max(0.01, 1.05 * most)))
    if not most:
        flipped.text(0.5, 0.5, "none", color=MUTED, ha="center", transform=flipped.transAxes)
    flipped.xaxis.set_major_formatter(PercentFormatter(1))
    flipped.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def who_spoke(analysis: Analysis, traces: Traces) -> Figure:
    names = analysis.ranking[:MOST_AGENTS]
    order = {name: k for k, name in enumerate(analysis.agents)}
    image = traces.spoke[:, [order[name] for name in names]].T
    if len(names) < len(order):
        image, names = np.vstack([image, traces.spoke.mean(axis=1)]), [*names, "the whole fleet"]
    figure = Figure(figsize=(_WIDTH, max(2.0, 0.9 + 0.22 * len(names))))
    axes = figure.subplots()
    extent = traces.edges[0], traces.edges[-1], len(names) - 0.5, -0.5
    drawn = axes.imshow(
        image, cmap="Greys", vmin=0, vmax=1, extent=extent, aspect="auto", interpolation="none"
    )
    axes.hlines(np.arange(len(names)) + 0.5, *extent[:2], "white", lw=2)
    axes.grid(False)
    _agents_axis(axes, names)
    _rounds_axis(axes, traces)
    figure.colorbar(drawn, label="spoke", format=PercentFormatter(1), pad=0.02)
    return figure


def set_aside(analysis: Analysis, traces: Traces) -> Figure:
    shares = np.array([agent.aside for agent in analysis.agents.values()])
    shown = [k for k in np.argsort(-shares, kind="stable")[:MOST_AGENTS] if shares[k]]
    figure = Figure(figsize=(_WIDTH, 0.9 + 0.26 * len(shown)))
    axes = figure.subplots()
    for row, k in enumerate(shown):
        turns = np.flatnonzero(np.diff(traces.aside[:, k] > 0, prepend=False, append=False))
        first, after = traces.edges[turns].reshape(-1, 2).T
        axes.barh(row, after - first, 0.6, first, color=_ASIDE)
    names = list(analysis.agents)
    _agents_axis(axes, [names[k] for k in shown])
    _rounds_axis(axes, traces)
    return figure


def protocols(analysis: Analysis, outlook: Outlook) -> Figure:
    names = analysis.ranking[: MOST_AGENTS // 2]
    order = {name: k for k, name in enumerate(analysis.agents)}
    figure = Figure(figsize=(_WIDTH, 1.3 + 0.36 * len(names)))
    axes = figure.subplots()
    for n, (protocol, impacts) in enumerate(outlook.impacts.items()):
        values = impacts.value[[order[name] for name in names]]
        label = f"{protocol} (this run)" if protocol == analysis.protocol else protocol
        places = np.arange(len(names)) + 0.27 * (n - 1)
        axes.barh(places, values, 0.25, color=PROTOCOLS[protocol].colour, label=label)
    axes.set_xlabel(f"impact, by the {theory_title(analysis)}")
    _agents_axis(axes, names)
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def lies(analysis: Analysis, outlook: Outlook, liar: str) -> Figure:
    figure = Figure(figsize=(_WIDTH, 3.8))
    axes = figure.subplots()
    for variant, impacts in outlook.lies.items():
        every = (list(outlook.lies).index(variant) * 5 + 5, 20)  # curves may lie on each other
        style = variant.points | variant.line
        axes.plot(outlook.strengths, impacts, **style, markevery=every, label=variant.label)
    axes.plot(0, analysis.agents[liar].impact.measured, "x", color=INK, ms=8, label="measured")
    axes.set(xlabel="strength of the lie (nats)", ylabel=f"impact of {_short(liar)}")
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def _agents_axis(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), map(_short, names))
    axes.set(ylim=(len(names) - 0.5, -0.5), ylabel="agent")
    axes.grid(False, axis="y")


def _rounds_axis(axes: Axes, traces: Traces) -> None:
    axes.set(xlabel="round", xlim=(traces.edges[0], traces.edges[-1]))
    axes.xaxis.set_major_locator(
        MaxNLocator(8, integer=True, min_n_ticks=1, steps=[1, 2, 2.5, 5, 10])
    )
    axes.xaxis.set_major_formatter("{x:,.0f}")


def _short(name: str) -> str:
    return name if len(name) <= 24 else f"{name[:11]}…{name[-12:]}"
