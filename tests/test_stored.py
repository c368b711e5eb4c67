"""Scenarios and logs that an earlier version stored open whole. Never rewrite those files."""

from pathlib import Path

import pytest

import fleetfuse
from fleetfuse import scenarios
from fusion_core.runlog import RunLog

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("run", sorted(STORED.glob("*/*.csv")), ids=lambda path: path.stem)
def test_a_stored_log_gives_the_rounds_that_it_gave_then(run, tmp_path):
    fleetfuse.export(run.with_suffix(""), tmp_path / "now.csv")
    assert (tmp_path / "now.csv").read_text() == run.read_text()
    assert fleetfuse.analyze(run.with_suffix("")).replay_error < 1e-9


@pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_a_stored_scenario_means_what_it_meant_then(folder):
    now, then = scenarios.load(folder / "scenario.toml"), RunLog(folder / "run").scenario
    assert (now.agents, now.truth, now.forgetting) == (then.agents, then.truth, then.forgetting)
    for new, old in zip(now.interventions, then.interventions, strict=True):
        assert new.pin.log_belief == pytest.approx(old.pin.log_belief)
        assert (new.first_round, new.last_round) == (old.first_round, old.last_round)
