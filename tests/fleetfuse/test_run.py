"""Whole runs: real processes, on the embedded broker and on Mosquitto."""

import asyncio
import struct
from concurrent.futures import ThreadPoolExecutor

import aiomqtt
import msgpack
import numpy as np
import pytest

import fleetfuse
from fusion_core.address import Address
from fusion_core.runlog import RunLog
from tests.support import cli, memory
from tests.support import mosquitto as brokers
from tests.support.fleets import PROTOCOLS, gaussian, paper, trio, trio_table

THEORY = {"synchronous": 2.375, "asymmetric": 1.60625, "symmetric": 3.0836}


@pytest.fixture(params=["embedded", "mosquitto"])
def broker_flags(request):
    return [] if request.param == "embedded" else ["--broker", request.getfixturevalue("mosquitto")]


def fused_in(run):
    return np.concatenate([block.fused for block in RunLog(run).blocks()])


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_papers_fleet_agrees_with_the_theory(tmp_path, broker_flags, protocol):
    flags = ["--protocol", protocol, "--rounds", 800, "--no-report", *broker_flags]
    result = cli.as_json("run", "--out", tmp_path / "run", *flags)
    assert (result["protocol"], result["rounds"], result["verdict"]) == (protocol, 800, "agrees")
    assert result["log_ratio"]["H1"]["theory"] == pytest.approx(THEORY[protocol], abs=5e-5)
    assert result["replay_error"] < 1e-9
    spoke = sum(agent["participation"] for agent in result["agents"].values())
    assert result["messages"] == {
        "fused": round(800 * spoke),
        "late": 0,
        "duplicate": 0,
        "invalid": 0,
    }
    assert cli.as_json("analyze", tmp_path / "run") == result

    # Twelve processes, one process and no network at all give the same bits.
    expected = memory.fused(memory.drive(paper(protocol=protocol, rounds=800)))
    np.testing.assert_array_equal(fused_in(tmp_path / "run"), expected)
    flags[3] = 150
    cli.as_json("run", "--out", tmp_path / "packed", "--processes", 1, *flags)
    np.testing.assert_array_equal(fused_in(tmp_path / "packed"), expected[:150])


def test_two_runs_of_one_named_fleet_on_one_broker_do_not_mix(tmp_path, mosquitto):
    def run(seed):
        table = trio_table(fleet="depot", rounds=1500, seed=seed)
        return fleetfuse.run(
            table, out=tmp_path / str(seed), broker=mosquitto, processes=1, report=False
        )

    with ThreadPoolExecutor() as pool:
        analyses = list(pool.map(run, [1, 2]))
    spans = [next(RunLog(tmp_path / seed).blocks()).times[[0, -1]] for seed in "12"]
    assert max(start for start, _ in spans) < min(end for _, end in spans), "they did not overlap"
    for seed, analysis in enumerate(analyses, start=1):
        assert set(analysis.messages) == {"fused", "late", "duplicate", "invalid"}
        expected = memory.fused(memory.drive(trio(rounds=1500, seed=seed)))
        np.testing.assert_array_equal(fused_in(tmp_path / str(seed)), expected)


async def test_only_beliefs_travel_and_run_works_inside_an_event_loop(tmp_path, mosquitto):
    readings = np.random.default_rng(0).normal(1000, 1, size=(30, 2))
    lines = ["a,b", *(f"{a!r},{b!r}" for a, b in readings.tolist())]
    (tmp_path / "data.csv").write_text("\n".join(lines))
    agents = [{"name": name, "model": gaussian(999, 1000, 1001)} for name in "ab"]
    address, heard = Address.parse(mosquitto), []
    async with aiomqtt.Client(address.host, address.port) as listener, asyncio.timeout(60):
        await listener.subscribe("fleetfuse/depot/#")
        table = trio_table(agents=agents, fleet="depot")
        fleetfuse.run(table, data=tmp_path / "data.csv", broker=mosquitto, out=tmp_path / "run")
        while not heard or msgpack.unpackb(heard[-1])[0] != "end.1":
            heard.append((await anext(listener.messages)).payload)
    assert sum(msgpack.unpackb(payload)[0] == "uplink.1" for payload in heard) == 60
    everything = b"".join([*heard, *(path.read_bytes() for path in (tmp_path / "run").iterdir())])
    for reading in readings.flat:
        assert struct.pack("<d", reading) not in everything
        assert struct.pack(">d", reading) not in everything


def test_a_recording_streams_a_row_a_round_with_or_without_labels(tmp_path):
    scores = {"name": "camera", "model": {"kind": "scores", "prior": [0.5, 0.25, 0.25]}}
    counter = {"name": "loop", "columns": ["Cars"], "model": {"kind": "poisson", "rate": [1, 2, 4]}}
    table = {
        "hypotheses": list("xyz"),
        "forgetting": 1,
        "label": "state",
        "agents": [scores, counter],
    }
    scenario = cli.write_toml(tmp_path / "s.toml", table)
    rows = ["camera.x;camera.y;camera.z;cars;state", "1;0;0;9;x", "0,5;0,5;0;;y", ";;;6;z", ";;;;z"]
    (tmp_path / "labelled.csv").write_text("\n".join([*rows, "0,9;0,05;0,05;0;y"]))
    result = cli.as_json("run", scenario, "--data", "labelled.csv", "--rows", "2:", cwd=tmp_path)
    assert (result["rounds"], result["accuracy"], result["verdict"]) == (4, 0.5, "no-theory")
    assert [agent["participation"] for agent in result["agents"].values()] == [0.5, 0.5]
    assert [agent["accuracy_alone"] for agent in result["agents"].values()] == [0.25, 0.25]
    assert (tmp_path / result["run"] / "report.html").exists()
    first = fused_in(tmp_path / result["run"])[0]
    assert first - first[1] == pytest.approx([np.log(0.5) / 2, 0, -15])

    (tmp_path / "bare.csv").write_text(
        "\n".join(row.rpartition(";")[0] for row in [*rows, rows[1]])
    )
    result = cli.as_json("run", scenario, "--data", "bare.csv", "--no-report", cwd=tmp_path)
    assert (result["rounds"], result["accuracy"]) == (5, None)  # its empty row is a round too


def test_a_run_shows_a_certificate_to_a_broker_that_wants_one(tmp_path):
    settings = brokers.mutual_tls(tmp_path) + "allow_anonymous true"
    with brokers.running(tmp_path, settings) as secure:
        flags = [
            "--broker",
            f"mqtts://127.0.0.1:{secure.port}",
            "--ca",
            "ca.pem",
            "--cert",
            "client",
        ]
        flags += ["--rounds", 20, "--processes", 1, "--no-report"]
        assert cli.as_json("run", *flags, cwd=tmp_path)["rounds"] == 20


def test_a_large_fleet_is_packed_by_itself(tmp_path, mosquitto, caplog):
    agents = [{"name": "car", "count": 200, "participation": 0.5, "model": gaussian(0, 1, 2)}]
    fleetfuse.run(trio_table(agents=agents, rounds=20), out=tmp_path, broker=mosquitto)
    assert "packing 200 agents into" in caplog.text
    expected = memory.fused(memory.drive(trio(agents=agents, rounds=20)))
    np.testing.assert_array_equal(fused_in(tmp_path), expected)
