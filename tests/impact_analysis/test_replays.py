"""The banded solver is a second form of the update rules, so it is held to the first."""

import numpy as np
import pytest
from hypothesis import given
from msgspec.structs import replace

from fusion_core.rules import Pin, adapt, normalise, uniform
from fusion_core.runlog import reader
from fusion_core.scenario import Intervention
from impact_analysis.analysis import replays
from impact_analysis.analysis.replays import PinnedReplays
from impact_analysis.evidence import with_evidence
from impact_analysis.recurrence import accumulate
from tests.support import memory
from tests.support.fleets import gaussian, scenarios, trio


def assert_replays_equal_reruns(folder, scenario):
    log = memory.logged(folder, scenario)
    solver = PinnedReplays(scenario, log.start)
    pairs = with_evidence(log.blocks(), scenario, log.start)
    replayed = normalise(np.concatenate([solver.advance(*pair) for pair in pairs]))
    flat = tuple(uniform(len(scenario.hypotheses)))
    pins = [(Intervention(Pin(k, flat), 1, scenario.rounds),) for k in range(len(scenario.agents))]
    for column, interventions in enumerate([*pins, ()]):
        rerun = memory.fused(memory.drive(replace(scenario, interventions=interventions)))
        np.testing.assert_allclose(replayed[:, column], rerun, atol=1e-9, rtol=0)


@given(scenarios())
def test_each_replay_equals_a_real_run_with_that_agent_pinned(tmp_path_factory, scenario):
    assert_replays_equal_reruns(tmp_path_factory.mktemp("run"), scenario)


@pytest.mark.parametrize("block_entries", [9, 900, 2**16])
@pytest.mark.parametrize("forgetting", [0.0, 0.01])
def test_long_silences_reach_across_blocks(tmp_path, monkeypatch, block_entries, forgetting):
    monkeypatch.setattr(reader, "_BLOCK_ENTRIES", block_entries)
    monkeypatch.setattr(replays, "_BAND_ENTRIES", 10_000)  # so the agents go in uneven groups
    agents = [
        {"name": f"p{p}", "participation": p, "model": gaussian(0, 0.5, 1)}
        for p in (0.005, 0.1, 0.8)
    ]
    scenario = trio(agents=agents, protocol="symmetric", rounds=900, forgetting=forgetting)
    assert_replays_equal_reruns(tmp_path, scenario)


@pytest.mark.parametrize("forgetting", [0.0, 0.3, 1.0])
def test_accumulate_is_repeated_adapt(forgetting):
    evidence = np.random.default_rng(0).normal(size=(50, 4, 3))
    beliefs = [evidence[0]]
    for row in evidence[1:]:
        beliefs.append(adapt(beliefs[-1], row, forgetting))
    found = normalise(accumulate(evidence[1:], forgetting, evidence[0]))
    np.testing.assert_allclose(found, normalise(np.array(beliefs[1:])), atol=1e-12)
