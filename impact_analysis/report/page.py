"""Putting the report together. The template escapes every value, and each plot is an image."""

import base64
from pathlib import Path

import jinja2
import numpy as np

from fusion_core.errors import listing
from impact_analysis import wording
from impact_analysis.analysis import Examination
from impact_analysis.plotting import encoded, styled
from impact_analysis.report import plots
from impact_analysis.report.exposure import exposure_section
from impact_analysis.report.findings import findings
from impact_analysis.report.outlook import outlook
from impact_analysis.report.traces import trace
from impact_analysis.theory.impact import jain_index
from impact_analysis.times import format_time
from impact_analysis.view import View

_MOST_ROWS = 2000


def render(view: View, examination: Examination) -> str:
    analysis = examination.analysis
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or __name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    columns = wording.agent_columns(analysis, analysis.ranking[:_MOST_ROWS])
    return environment.get_template("report.html.jinja").render(
        analysis=analysis,
        name=Path(analysis.run).resolve().name,
        headline=wording.headline(analysis),
        findings=findings(analysis) if analysis.rounds else [],
        theory_title=wording.theory_title(analysis),
        comparison=wording.comparison_rows(analysis),
        agent_titles=list(columns),
        agent_rows=list(zip(*columns.values(), strict=True)),
        agent_legend=wording.agent_legend(analysis, columns),
        spells=wording.spell_rows(analysis.set_aside[:_MOST_ROWS]),
        most_agents=plots.MOST_AGENTS,
        **_pictures(view, examination),
    )


def _pictures(view: View, examination: Examination) -> dict[str, object]:
    analysis = examination.analysis
    if not analysis.rounds:
        return {"plots": {}, "exposure": None}
    traces, liar = trace(view, examination), analysis.ranking[0]
    fairness, exposure = [], None
    with styled():
        figures = {
            "belief": plots.belief_over_time(analysis, traces, view.log.scenario.hypotheses),
            "ranking": plots.ranking(analysis),
            "spoke": plots.who_spoke(analysis, traces),
        }
        if analysis.set_aside:
            figures["aside"] = plots.set_aside(analysis, traces)
        # There is no state if every decision was a tie.
        if examination.state_rounds and examination.expectation.holds:
            ahead = outlook(examination, list(analysis.agents).index(liar))
            figures["protocols"] = plots.protocols(analysis, ahead)
            figures["lies"] = plots.lies(analysis, ahead, liar)
            exposure = exposure_section(
                ahead.exposed, analysis.protocol, plots.MOST_AGENTS, guarded=analysis.guard
            )
            for protocol, impacts in ahead.impacts.items():
                largest, index = np.abs(impacts.value).max(), jain_index(impacts.shares())
                fairness.append([protocol, wording.number(largest, 3), wording.number(index, 3)])
        images = {key: base64.b64encode(encoded(f, "svg")).decode() for key, f in figures.items()}
    return {
        "plots": images,
        "liar": liar,
        "fairness": fairness,
        "exposure": exposure,
        "absent": listing((list(analysis.agents)[k] for k in examination.policy.muted), most=5),
        "period": f"{format_time(traces.start)} to {format_time(traces.end)}",
        "rounds_in_bin": analysis.rounds / len(traces.margin),
    }
