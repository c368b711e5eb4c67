"""Reports, opened in a real browser."""

import base64

import numpy as np
import pytest
from hypothesis import given, settings
from msgspec.structs import replace
from playwright.sync_api import sync_playwright

import fleetfuse
from fusion_core.rules import UNKNOWN
from fusion_core.runlog import RunLog, writer
from impact_analysis.analysis import examine
from impact_analysis.report.traces import trace
from impact_analysis.view import View
from tests.support import memory
from tests.support.fleets import gaussian, paper, road, scenarios, trio
from tests.support.needs import program

SCRIPT = "<script>document.title='ran'</script>"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=program("chromium"), args=flags)


def opened(browser, run, **options):
    """The page, once it is known to have fetched nothing and drawn every image."""
    path = run.parent / "report.html"
    fleetfuse.report(run, path, **options)
    page, requests, complaints = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert complaints == []
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert path.stat().st_size < 3_000_000
    return page


def test_a_report_leads_with_its_findings_and_holds_every_part(browser, tmp_path):
    page = opened(browser, memory.logged(tmp_path / "run", road()).folder)
    assert page.locator("h2").all_inner_texts() == [
        "Findings",
        "Belief over time",
        "Who sways the decision",
        "Who spoke when",
        "The protocols side by side",
        "Impact against the strength of a lie",
        "What overturns the decision",
        "Messages",
    ]
    assert (
        page.locator("#findings li").first.inner_text().startswith('"bus" sways the decision most')
    )
    assert page.locator("img").count() == 5
    lie = fleetfuse.theory("road")["asymmetric"].agents["bus"].weakest_lie
    cells = page.locator("#exposure td").all_inner_texts()
    assert cells[:4] == ["bus", f"{lie.strength:.3f}", lie.truth, lie.towards]
    assert '"bus" alone can overturn' in page.locator("#findings").inner_text()


def test_without_labels_the_plot_follows_the_decision_with_nobody_pinned(tmp_path):
    lying = paper(interventions=[{"agent": "agent-1", "log_belief": [-10, 0]}], rounds=200)
    log = memory.logged(tmp_path, replace(lying, truth=()), memory.emulate(lying))
    traces = trace(View(log), examine(View(log)))
    assert (traces.truth == UNKNOWN).all()
    beliefs = fleetfuse.history(tmp_path).log_beliefs[100:]
    assert traces.margin[100:] == pytest.approx(beliefs[:, 0] - beliefs[:, 1])
    assert np.max(traces.margin[100:]) < 0
    assert traces.theory[-1] == pytest.approx(-8.39375, abs=0.01)


def test_the_theory_of_an_archived_log_goes_on_from_its_start(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_SEGMENT_ROUNDS", 100)
    memory.logged(tmp_path, paper(interventions=[], rounds=110))
    before = fleetfuse.history(tmp_path).log_beliefs[99]
    min(tmp_path.glob("*.fflog")).unlink()
    view = View(RunLog(tmp_path))
    growth = 0.173  # Σ π p d
    expected = before[0] - before[1] + growth * np.arange(1, 11)
    assert trace(view, examine(view)).theory == pytest.approx(expected, abs=0.01)


def test_names_stay_text_in_the_page_and_in_the_plots(browser, tmp_path):
    agents = [{"name": "<img>$\\frac$", "count": 2, "model": gaussian(0, 1, 2)}]
    scenario = trio(hypotheses=["x", SCRIPT, "<script>"], agents=agents, forgetting=0.3, rounds=200)
    page = opened(browser, memory.logged(tmp_path / "<b>run", scenario).folder)
    assert page.locator("script, b").count() == 0
    assert page.title() == "<b>run · fleetfuse"
    assert f"log-ratio against {SCRIPT}" in page.inner_text("body")
    assert page.locator("#agents td").first.inner_text().startswith("<img>$\\frac$")
    plot = base64.b64decode(page.locator("img").first.get_attribute("src").partition(",")[2])
    assert b"&lt;script&gt;" in plot
    assert b"<script" not in plot


def test_a_thousand_agents_stay_readable(browser, tmp_path):
    agents = [{"name": "car", "count": 1000, "participation": 0.3, "model": gaussian(0, 0.1)}]
    scenario = paper(agents=agents, interventions=[], rounds=60, forgetting=0.5)
    page = opened(browser, memory.logged(tmp_path / "run", scenario).folder)
    assert page.locator("#agents tbody tr").count() == 20
    assert page.evaluate("document.body.scrollHeight") < 6000


def test_a_counterfactual_says_so_above_its_findings(browser, tmp_path):
    fleetfuse.replay(memory.logged(tmp_path / "run", road()).folder, tmp_path / "new", mute="car")
    page = opened(browser, tmp_path / "new", rounds="500:900")
    assert page.locator(".note").inner_text().startswith('Counterfactual: a replay of run: "car-1"')
    assert "401 emulated rounds from round 500" in page.inner_text("body")


def test_a_log_without_rounds_has_a_report(tmp_path):
    memory.without_rounds(tmp_path, paper())
    fleetfuse.report(tmp_path, tmp_path / "report.html")
    assert "holds no round yet" in (tmp_path / "report.html").read_text()


@settings(max_examples=8)
@given(scenarios())
def test_any_run_has_a_report(tmp_path_factory, scenario):
    folder = memory.logged(tmp_path_factory.mktemp("run"), scenario).folder
    analysis = fleetfuse.report(folder, folder / "report.html")
    assert f"Verdict: {analysis.verdict}" in (folder / "report.html").read_text()
