import subprocess

import numpy as np
import psutil
import pytest
from distributed import LocalCluster

import fleetfuse
from fusion_core.errors import InputError
from fusion_core.scenario.reader import resolve
from impact_analysis.simulation import sweeping
from impact_analysis.simulation.grid import Grid
from tests.support import cli
from tests.support.fleets import gaussian, paper_table, trio_table

FLAGS = ["--vary", "agents.agent-1.participation=0.3:0.8:2", "--vary", "forgetting=0,0.1"]
FLAGS += ["--trials", 30, "--rounds", 50]


def test_local_cores_and_a_dask_cluster_write_the_same_file(tmp_path):
    done = cli.fleetfuse("sweep", "paper", *FLAGS, "--out", tmp_path / "local.csv")
    assert "4 of 4 points" in done.stderr
    rows = cli.read_csv(tmp_path / "local.csv")
    assert len(rows) == 12
    keys = "agents.agent-1.participation", "forgetting", "protocol", "hypothesis"
    row = next(r for r in rows if [r[key] for key in keys] == ["0.3", "0.0", "asymmetric", "H1"])
    assert float(row["log_ratio_theory"]) == pytest.approx(4.2833, abs=5e-5)

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with LocalCluster(**options, dashboard_address=None) as cluster:
        flags = ["--scheduler", cluster.scheduler_address, "--out", tmp_path / "dask.csv"]
        done = cli.fleetfuse("sweep", "paper", *FLAGS, *flags)
        assert done.returncode == 0, done.stderr
        assert cluster.scheduler.n_tasks == 4
    assert (tmp_path / "dask.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()


def test_worker_processes_give_the_same_table(monkeypatch):
    options = {"vary": {"seed": [1, 2]}, "trials": 10, "rounds": 50, "workers": 2}
    here = fleetfuse.sweep("paper", **options)
    monkeypatch.setattr(sweeping, "_WORTH_PROCESSES", 0)
    np.testing.assert_equal(fleetfuse.sweep("paper", **options), here)


def test_a_path_reaches_one_member_of_a_group_after_the_group():
    table = trio_table(
        agents=[{"name": "car", "count": 2, "model": gaussian(0, 1, 2)}, {"name": "bus"}],
        interventions=[{"agent": "car"}],
        faults=[{"agent": ["Car"], "kind": "inverted"}],
    )
    vary = {"agents.car-3.weight": 5, "agents.car-[12].model.mean.y": 7}
    vary |= {"agents.car.count": 3, "agents.car.weight": 2}
    [(_, varied)] = Grid(table, vary).points()
    scenario = resolve(varied)
    assert scenario.weights.tolist() == [0.2, 0.2, 0.5, 0.1]
    assert [agent.model.mean[1] for agent in scenario.agents[:3]] == [7, 7, 1]
    assert [i.pin.agent for i in scenario.interventions] == [0, 1, 2]
    assert [len(agent.faults) for agent in scenario.agents] == [1, 1, 1, 0]


def test_a_whole_belief_is_one_cell():
    vary = {"interventions.1.belief": ["uniform", [0.1, 0.9]]}
    table = fleetfuse.sweep("paper", vary, protocols="synchronous", trials=2, rounds=5)
    assert table["interventions.1.belief"].tolist() == vary["interventions.1.belief"]
    assert table["log_ratio_theory"] == pytest.approx([2.375, 2.375 - np.log(9)])


def test_a_point_is_the_simulation_of_that_scenario():
    vary = {"protocol": ["symmetric"], "agents.agent-2.weight": np.array([0.5, 0.125])}
    table = fleetfuse.sweep("paper", vary, trials=20, rounds=200)
    expected = fleetfuse.simulate("paper", trials=20, rounds=200)["symmetric"]
    assert table["protocol"].tolist() == ["symmetric"] * 2
    assert table["log_ratio"][1] == expected.log_ratio["H1"].measured != table["log_ratio"][0]


@pytest.mark.parametrize(
    ("path", "read", "expected"),
    [
        ("Seed", lambda table: table["seed"], 7),
        ("agents.a.model.mean.z", lambda table: table["agents"][0]["model"]["mean"], [0, 0.6, 7]),
        ("agents.b.model.rate.1", lambda table: table["agents"][1]["model"]["rate"], [7, 4, 3]),
        (
            "agents.[ab].weight",
            lambda table: [a.get("weight") for a in table["agents"]],
            [7, 7, None],
        ),
        ("interventions.1.log_belief.y", lambda t: t["interventions"][0]["log_belief"], [0, 7, 0]),
        ("interventions.c.first_round", lambda table: table["interventions"][0]["first_round"], 7),
    ],
)
def test_a_path_reaches_any_value(path, read, expected):
    [(_, table)] = Grid(trio_table(seed=1, interventions=[{"agent": "c"}]), {path: "7"}).points()
    assert read(table) == expected


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"agents.bus.weight": "1,2"}, 'there is no "bus" here, only "agent-1"'),
        ({"agents.agent-1.wieght": "1,2"}, 'did you mean "weight"'),
        ({"agents.agent-1.participation": "0.5:1.5:3"}, "participation=1.5: .* at most 1"),
        ({"seed": "1:9"}, "is not FIRST:LAST:COUNT"),
        ({"seed": "1:1000:1000", "rounds": "1:1000:1000"}, "more points than the limit"),
    ],
)
def test_a_mistake_anywhere_in_the_grid_is_found_first(tmp_path, vary, message):
    with pytest.raises(InputError, match=message):
        fleetfuse.sweep(paper_table(), vary, out=tmp_path / "s.csv", on_progress=pytest.fail)
    assert list(tmp_path.iterdir()) == []


def test_a_malformed_scheduler_address_is_refused_in_one_line(tmp_path):
    flags = ["--scheduler", "nonsense://127.0.0.1:1", "--out", tmp_path / "s.csv"]
    done = cli.fleetfuse("sweep", "paper", "--vary", "seed=1", *flags)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)


def test_workers_do_not_outlive_a_killed_sweep(tmp_path):
    command = [*cli.COMMAND, "sweep", "paper", "--vary", "seed=1:100:100", "--out", tmp_path / "s"]
    command += ["--workers", "2", "--rounds", "200"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as sweep:
        assert b"points" in sweep.stderr.readline()
        workers = psutil.Process(sweep.pid).children()
        assert len(workers) >= 2
        sweep.kill()
        sweep.communicate(timeout=10)  # the workers hold the pipe open for as long as they live


def test_the_arguments_are_taken_as_in_simulate():
    options = {"protocols": "symmetric", "trials": 1e1, "rounds": 20, "pooling": "median"}
    table = fleetfuse.sweep("paper", {"seed": [1]}, **options)
    assert table["protocol"].tolist() == ["symmetric"]
    expected = fleetfuse.simulate("paper", **options)["symmetric"]
    assert table["log_ratio"][0] == expected.log_ratio["H1"].measured
