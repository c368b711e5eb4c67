import io
import shutil

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fusion_core.errors import InputError, RunError
from fusion_core.runlog import LogWriter, Provenance, RunLog, Window, frames
from fusion_core.runlog.frames import frame, read_frames
from tests.support import memory
from tests.support.fleets import trio

SCENARIO = trio(interventions=[{"agent": "b", "first_round": 10, "last_round": 40}])
FUSED = memory.fused(memory.drive(SCENARIO))


def fused_in(folder):
    return np.concatenate([np.empty((0, 3)), *(b.fused for b in RunLog(folder).blocks())])


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    log = memory.logged(tmp_path_factory.mktemp("run"), SCENARIO)
    return (log.folder / "segment-000001.fflog").read_bytes()


def as_run(folder, content):
    (folder / "segment-000001.fflog").write_bytes(content)
    return folder


def header_size(content):
    return 12 + int.from_bytes(content[4:8], "little")


def test_a_log_in_many_segments_reads_back_whole(tmp_path):
    log = memory.logged(tmp_path, SCENARIO, segment_bytes=1000)
    assert len(list(tmp_path.iterdir())) > 5
    assert log.scenario == SCENARIO
    np.testing.assert_array_equal(fused_in(tmp_path), FUSED)
    pinned = [number for block in log.blocks() if block.policy.pins for number in block.numbers]
    assert pinned == list(range(10, 41))


@given(st.data(), st.sampled_from([b"", bytes(500), b"junk" * 9]))
def test_a_log_cut_anywhere_opens_to_its_last_whole_round(tmp_path_factory, whole, data, padding):
    cut = data.draw(st.integers(header_size(whole), len(whole)))
    fused = fused_in(as_run(tmp_path_factory.mktemp("cut"), whole[:cut] + padding))
    ends = [0]
    while ends[-1] < len(whole):
        ends.append(ends[-1] + header_size(whole[ends[-1] :]))
    kept = [end for end in ends[2:] if whole[:end] == (whole[:cut] + padding)[:end]]
    np.testing.assert_array_equal(fused, FUSED[: len(kept)])


def test_a_torn_tail_is_mentioned(tmp_path, whole, caplog):
    assert len(fused_in(as_run(tmp_path, whole[:-5]))) == 59
    assert "ignored an unfinished record at the end" in caplog.text


@given(st.data())
def test_a_changed_byte_before_the_tail_is_reported_with_its_place(tmp_path_factory, whole, data):
    damaged = bytearray(whole)
    damaged[data.draw(st.integers(0, len(whole) - 300))] ^= data.draw(st.integers(1, 255))
    with pytest.raises(InputError, match=r"segment-000001\.fflog: the log is damaged at byte"):
        fused_in(as_run(tmp_path_factory.mktemp("damaged"), damaged))


def test_a_missing_or_foreign_segment_is_reported(tmp_path):
    memory.logged(tmp_path / "a", SCENARIO, segment_bytes=1000)
    memory.logged(tmp_path / "b", trio(seed=2), segment_bytes=1000)
    shutil.copy(tmp_path / "b/segment-000002.fflog", tmp_path / "a")
    (tmp_path / "b/segment-000002.fflog").unlink()
    for run, cause in [("a", "is from another run"), ("b", r"the rounds up to \d+ are missing")]:
        with pytest.raises(InputError, match=f"does not continue from round .* {cause}"):
            fused_in(tmp_path / run)


@pytest.mark.parametrize("chunk", [1, 200, 1000])
def test_frames_may_straddle_chunks_and_hold_the_mark(monkeypatch, chunk):
    monkeypatch.setattr(frames, "_CHUNK", chunk)
    payloads = [frame(b"inner") * n + b"x" for n in range(30)]
    content = b"".join(map(frame, payloads))
    assert [p for some in read_frames(io.BytesIO(content), len(content)) for p in some] == payloads


def test_rounds_written_at_once_give_the_same_files(tmp_path):
    scenario = trio(protocol="symmetric", interventions=[{"agent": "b", "first_round": 10}])
    singly = memory.logged(tmp_path / "singly", scenario, segment_bytes=1000).folder
    with LogWriter(tmp_path, scenario, Provenance("emulated"), segment_bytes=1000) as log:
        log.extend(memory.drive(scenario))
        assert all(p.read_bytes() == (tmp_path / p.name).read_bytes() for p in singly.iterdir())


def test_the_rounds_before_damage_can_still_be_read(tmp_path, whole):
    end = 0
    for _ in range(1 + 20):
        end += header_size(whole[end:])
    log = RunLog(as_run(tmp_path, whole[: end + 30] + whole[end + 31 :]))
    with pytest.raises(InputError, match=f"damaged at byte {end:,}, after round 20$"):
        fused_in(tmp_path)
    blocks = log.blocks(Window(last_round=20), to_the_end=False)
    np.testing.assert_array_equal(np.concatenate([b.fused for b in blocks]), FUSED[:20])
    assert log.last_round() == 20


def test_a_window_without_rounds_is_told_where_they_are(tmp_path, whole):
    with pytest.raises(InputError, match=r"range; it goes from round 1 at 2023-11-14T.* to 60 at"):
        list(RunLog(as_run(tmp_path, whole)).blocks(Window(until=0), to_the_end=False))


def test_one_segment_is_read_by_itself(tmp_path, caplog):
    memory.logged(tmp_path, SCENARIO, segment_bytes=1000)
    parts = [fused_in(path) for path in sorted(tmp_path.iterdir())]
    np.testing.assert_array_equal(np.concatenate(parts), FUSED)
    assert "its folder holds the whole run" in caplog.text


@pytest.mark.parametrize(
    ("path", "message"),
    [
        (".", r'holds no run log; choose from ".*run"'),
        ("gone", "cannot read the run: No such file"),
        ("notes.txt", "is not a run log"),
        ("run", "the file is empty"),
    ],
)
def test_what_is_no_log_is_named(tmp_path, path, message):
    (tmp_path / "run").mkdir()
    (tmp_path / "notes.txt").touch()
    as_run(tmp_path / "run", b"")
    with pytest.raises(InputError, match=message):
        RunLog(tmp_path / path)


def test_a_newer_format_is_refused(tmp_path):
    with pytest.raises(InputError, match="log format 2 needs a newer fleetfuse"):
        RunLog(as_run(tmp_path, frame(msgpack.packb({"format": 2}))))


def test_a_writer_never_touches_an_existing_log(tmp_path, whole):
    with pytest.raises(RunError, match="cannot write the log"):
        memory.logged(as_run(tmp_path, whole), SCENARIO)
    assert (tmp_path / "segment-000001.fflog").read_bytes() == whole


ODD_VALUES = st.sampled_from(
    [None, -2, 2**40, 0.5, "x", b"", bytes(7), [], [[9, 0.1]], {}, {"a": 1}]
)


@settings(max_examples=300)
@given(st.data())
def test_a_well_framed_record_of_nonsense_is_reported_or_read(tmp_path_factory, whole, data):
    payloads = next(read_frames(io.BytesIO(whole), len(whole)))[:12]
    place = data.draw(st.integers(0, 11))
    parent = payloads[place] = msgpack.unpackb(payloads[place])
    while True:
        keys = list(parent) if isinstance(parent, dict) else range(len(parent))
        key = data.draw(st.sampled_from(keys))
        if not (isinstance(parent[key], dict | list) and parent[key] and data.draw(st.booleans())):
            break
        parent = parent[key]
    parent[key] = data.draw(ODD_VALUES)
    payloads[place] = msgpack.packb(payloads[place])
    try:
        fused = fused_in(as_run(tmp_path_factory.mktemp("odd"), b"".join(map(frame, payloads))))
    except InputError as error:
        assert "odd" in str(error)  # noqa: PT017
    else:
        np.testing.assert_array_equal(fused, FUSED[:11])
