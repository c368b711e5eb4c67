import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fleetfuse
from fusion_core.errors import InputError, RunError
from fusion_core.runlog import LogWriter, Provenance, RunLog, writer
from fusion_server.recovery import taken_over
from tests.support import memory
from tests.support.fleets import trio

SCENARIO = trio(protocol="symmetric")
RECORDS = memory.drive(SCENARIO)
FUSED = memory.fused(RECORDS)


def serve(folder, last_round, **options):
    """Go on from wherever the log stands, and say where that was."""
    with taken_over(folder, SCENARIO) as (start, segment):
        provenance = Provenance("emulated", period=1.0)
        with LogWriter(
            folder, SCENARIO, provenance, start, first_segment=segment, **options
        ) as log:
            for record in RECORDS[start.round : last_round]:
                log.append(record)
    return start.round


@given(st.data(), st.sampled_from([b"", bytes(500)]))
def test_a_log_cut_anywhere_by_a_power_cut_is_continued(tmp_path_factory, data, padding):
    folder = tmp_path_factory.mktemp("run")
    for last in data.draw(st.sampled_from([[5], [20, 25]])):
        serve(folder, last)
    newest = max(folder.glob("*.fflog"))
    content = newest.read_bytes()
    newest.write_bytes(content[: data.draw(st.integers(0, len(content)))] + padding)
    serve(folder, 60)
    np.testing.assert_array_equal(fleetfuse.history(folder).log_beliefs, FUSED)


def test_a_restart_reads_only_the_last_segment_and_the_others_can_come_back(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_SEGMENT_ROUNDS", 7)
    run, archive = tmp_path / "run", tmp_path / "archive"
    serve(run, 40)
    archive.mkdir()
    for segment in sorted(run.glob("*.fflog"))[:-1]:
        shutil.move(segment, archive)
    assert serve(run, 60) == 40
    np.testing.assert_array_equal(fleetfuse.history(run).log_beliefs, FUSED[35:])
    np.testing.assert_array_equal(fleetfuse.history(archive).log_beliefs, FUSED[:35])

    fleetfuse.export(run, tmp_path / "part.csv", uplinks=True)
    shutil.copytree(archive, run, dirs_exist_ok=True)
    fleetfuse.export(run, tmp_path / "whole.csv", uplinks=True)
    part, whole = (
        (tmp_path / f"{name}.csv").read_text().splitlines() for name in ("part", "whole")
    )
    assert len(part) > 30
    assert part[1:] == whole[1 - len(part) :]


def test_a_log_that_is_growing_reads_the_same_each_time(tmp_path):
    serve(tmp_path, 60)
    [segment] = tmp_path.glob("*.fflog")
    content = segment.read_bytes()
    segment.write_bytes(content[: len(content) // 2])
    log = RunLog(tmp_path)
    segment.write_bytes(content)
    counts = [sum(len(block.numbers) for block in each.blocks()) for each in (log, log)]
    assert 20 < counts[0] == counts[1] < 30


def test_two_servers_cannot_write_one_log(tmp_path):
    with taken_over(tmp_path, SCENARIO), pytest.raises(RunError, match="another server is writing"):
        serve(tmp_path, 5)
    assert serve(tmp_path, 5) == 0


def test_what_is_not_this_servers_log_is_left_alone(tmp_path):
    serve(tmp_path / "live", 5)
    memory.logged(tmp_path / "lockstep", SCENARIO)
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/todo.txt").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for name, scenario, words in [
        ("live", trio(), "another scenario, which differs in its protocol"),
        ("lockstep", SCENARIO, "not the log of a real-time run"),
        ("notes", SCENARIO, "holds other files"),
        ("notes/todo.txt", SCENARIO, "cannot use the folder"),
    ]:
        with pytest.raises(InputError, match=words), taken_over(tmp_path / name, scenario):
            pass
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_damage_before_the_tail_stops_a_restart_and_cuts_nothing(tmp_path):
    serve(tmp_path, 30)
    [segment] = tmp_path.glob("*.fflog")
    damaged = bytearray(segment.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    segment.write_bytes(damaged)
    with pytest.raises(InputError, match="damaged at byte"):
        serve(tmp_path, 60)
    assert segment.read_bytes() == damaged
