"""What an analyst is told of a log that is not one whole, steady run."""

import pytest

import fleetfuse
from fusion_core.runlog import LogWriter, Provenance, Standing, reader
from tests.support import memory
from tests.support.field import Field
from tests.support.fleets import road, trio


def test_a_restart_at_another_period_is_told(tmp_path):
    field, counts = Field(trio()), []
    standing = Standing.opening(field.scenario)
    for name in "abc":
        field.start_agent(name)
    for segment, period in enumerate([1.0, 0.25], 1):
        field.period, before = period, len(field.records)
        field.start_server()
        field.run(20)
        field.kill(field.server)
        field.run(100)
        provenance = Provenance("recorded", period=period)
        with LogWriter(
            tmp_path, field.scenario, provenance, standing, first_segment=segment
        ) as log:
            log.extend(field.records[before:])
        for record in field.records[before:]:
            standing.advance(record)
        counts.append(len(field.records) - before)
    first, second = counts
    seconds = (field.records[first].time - field.records[first - 1].time) / 1e6
    whole, early = fleetfuse.analyze(tmp_path), fleetfuse.analyze(tmp_path, rounds=f":{first}")
    assert (whole.period, early.period, early.notes) == (0.25, 1.0, [])
    assert seconds > 100
    assert whole.notes == [
        "The server was restarted once. "
        f"The longest break between rounds was {seconds:.1f} s, before round {first + 1}.",
        f"The period changed: {first} rounds of 1 s, {second} rounds of 0.25 s.",
    ]
    replayed = fleetfuse.replay(tmp_path, tmp_path / "replayed")
    assert (replayed.period, replayed.notes[1:]) == (0.25, whole.notes)


def test_a_log_without_its_last_segment_says_so(tmp_path):
    memory.logged(tmp_path, trio(), segment_bytes=3000)
    assert fleetfuse.analyze(tmp_path).notes == []
    max(tmp_path.iterdir()).unlink()
    result = fleetfuse.analyze(tmp_path)
    assert result.notes[0].startswith(f"The log ends at round {result.rounds} of 60")


def test_a_log_without_rounds_has_an_empty_history(tmp_path):
    assert fleetfuse.history(memory.without_rounds(tmp_path, trio())).log_beliefs.shape == (0, 3)


def test_a_pin_that_the_guard_sets_aside_has_no_impact_at_all(tmp_path):
    lie = {"agent": "bus", "belief": [0.01, 0.01, 0.98], "first_round": 50}
    result = memory.analyzed(tmp_path, road(guard=True, rounds=500, interventions=[lie]))
    assert [spell.agent for spell in result.set_aside] == ["bus"]
    assert result.impact == fleetfuse.Estimate(0, 0, 0, 0)


@pytest.mark.parametrize(("rounds", "total"), [(None, 60), (":45", 45)])
def test_progress_counts_the_rounds_that_are_read(tmp_path, monkeypatch, rounds, total):
    monkeypatch.setattr(reader, "_BLOCK_ENTRIES", 20 * 9)
    memory.logged(tmp_path, trio(), segment_bytes=3000)
    heard = []
    fleetfuse.analyze(tmp_path, rounds=rounds, on_progress=lambda *counts: heard.append(counts))
    assert heard == [(20, total), (40, total), (total, total)]
