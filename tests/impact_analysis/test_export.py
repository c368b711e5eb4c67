import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import fleetfuse
from fusion_core.errors import InputError
from fusion_core.rules import normalise
from fusion_core.runlog import LogWriter, Provenance
from impact_analysis import export
from tests.support import memory
from tests.support.cli import read_csv
from tests.support.fleets import gaussian, trio


def numbers(rows, prefix):
    return np.array([[float(row[f"{prefix}.{name}"]) for name in "xyz"] for row in rows])


def test_rounds_are_exported_at_full_precision(tmp_path):
    scenario = trio(protocol="synchronous")
    fleetfuse.export(memory.logged(tmp_path / "run", scenario).folder, tmp_path / "out.csv")
    rows, fused = read_csv(tmp_path / "out.csv"), memory.fused(memory.drive(scenario))
    assert list(rows[0])[:5] == ["round", "time", "truth", "decision", "log_belief.x"]
    assert [row["round"] for row in rows] == [str(n) for n in range(1, 61)]
    assert all(re.fullmatch(r"17\d{8}\.\d{6}", row["time"]) for row in rows)
    assert [row["decision"] for row in rows] == ["xyz"[best] for best in fused.argmax(axis=1)]
    np.testing.assert_array_equal(numbers(rows, "log_belief"), fused)


def test_an_uplink_holds_what_was_pooled_and_the_agents_own_evidence(tmp_path):
    pins = [{"agent": "b", "belief": [0.2, 0.3, 0.5]}]
    scenario = trio(protocol="symmetric", forgetting=0.1, interventions=pins)
    log = memory.logged(tmp_path / "run", scenario)
    fleetfuse.export(log.folder, tmp_path / "out.csv", uplinks=True)
    rows = [row for row in read_csv(tmp_path / "out.csv") if row["agent"] == "b"]
    assert [row["anchor"] for row in rows] == ["0", *(row["round"] for row in rows[:-1])]
    assert {row["pinned"] for row in rows} == {"1"}
    np.testing.assert_allclose(np.exp(numbers(rows, "log_belief")), [[0.2, 0.3, 0.5]] * len(rows))
    source = memory.emulate(scenario)[1]
    spans = [(int(row["anchor"]), int(row["round"])) for row in rows]
    own = [sum(0.9 ** (i - n) * source.evidence(n) for n in range(j + 1, i + 1)) for j, i in spans]
    np.testing.assert_allclose(numbers(rows, "evidence"), normalise(np.array(own)), atol=1e-12)


def test_a_name_that_looks_like_a_formula_stays_text(tmp_path):
    agents = [{"name": "=cmd()", "model": gaussian(0, 9)}]
    scenario = trio(
        hypotheses=["@SUM(A1)", "-1"],
        truth=[{"round": 1, "state": "@SUM(A1)"}, {"round": 9, "state": "-1"}],
        agents=agents,
    )
    log = memory.logged(tmp_path / "run", scenario)
    fleetfuse.export(log.folder, tmp_path / "rounds.csv")
    fleetfuse.export(log.folder, tmp_path / "uplinks.csv", uplinks=True)
    assert {row["truth"] for row in read_csv(tmp_path / "rounds.csv")} == {"'@SUM(A1)", "-1"}
    assert {row["agent"] for row in read_csv(tmp_path / "uplinks.csv")} == {"'=cmd()"}


def test_a_file_is_replaced_only_by_force_and_only_by_a_whole_export(tmp_path):
    run, out = memory.logged(tmp_path / "run", trio()).folder, tmp_path / "out.csv"
    out.write_text("mine")
    with pytest.raises(InputError, match="the file exists"):
        fleetfuse.export(run, out)
    segment = next(run.iterdir())
    whole = segment.read_bytes()
    segment.write_bytes(whole[:3000] + whole[3001:])
    with pytest.raises(InputError, match="damaged"):
        fleetfuse.export(run, out, force=True)
    assert out.read_text() == "mine"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.csv", "run"]
    segment.write_bytes(whole)
    fleetfuse.export(run, out, force=True)
    assert len(read_csv(out)) == 60


@given(st.lists(st.floats()))
def test_numbers_are_written_as_python_writes_them(drawn):
    powers = np.array([float(f"1e{n}") for n in range(-20, 21)])
    values = np.array([*drawn, *powers, *np.nextafter(powers, 0), *-3.7 * powers, -0.0])
    assert export._reprs(values) == [repr(value) for value in values.tolist()]


@pytest.mark.parametrize("uplinks", [False, True])
def test_a_part_of_a_run_gives_the_same_rows(tmp_path, uplinks):
    run = memory.logged(tmp_path / "run", trio(protocol="symmetric")).folder
    fleetfuse.export(run, tmp_path / "all.csv", uplinks=uplinks)
    fleetfuse.export(run, tmp_path / "part.csv", uplinks=uplinks, rounds="20:30")
    rows = [row for row in read_csv(tmp_path / "all.csv") if 20 <= int(row["round"]) <= 30]
    assert read_csv(tmp_path / "part.csv") == rows != []


def test_odd_names_and_times_before_1970_come_back_as_they_were(tmp_path):
    names = ['a "b"', "c,d", "é"]
    scenario = trio(
        hypotheses=names,
        truth=[{"round": 1 + n, "state": s} for n, s in enumerate(names)],
        rounds=3,
    )
    with LogWriter(tmp_path, scenario, Provenance("imported")) as log:
        pairs = zip(memory.drive(scenario), (-1_500_000, -20, 7), strict=True)
        log.extend(replace(record, time=time) for record, time in pairs)
    fleetfuse.export(tmp_path, tmp_path / "out.csv")
    rows = read_csv(tmp_path / "out.csv")
    assert [row["truth"] for row in rows] == names
    assert [row["time"] for row in rows] == ["-1.500000", "-0.000020", "0.000007"]


def test_an_export_does_not_wait_for_scipy():
    code = "import sys; from fleetfuse import export; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
