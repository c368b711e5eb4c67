"""Two public recordings, fitted on their first part and streamed over MQTT for the rest."""

import re

import fleetfuse
from tests.support import cli

ROAD_AGENTS = [
    "altitude=Altitude*",
    "speed=VehicleSpeed*",
    "motion=*Acceleration",
    "engine=EngineLoad,EngineRPM",
    "air=Manifold*,MassAirFlow",
    "fuel=Fuel*",
]


def fit_and_run(folder, broker, data, label, agents, training_rows):
    flags = [word for agent in agents for word in ("--agent", agent)]
    flags += ["--label", label, "--rows", f"1:{training_rows}"]
    cli.as_json("fit", data, *flags, "--out", "fitted.toml", cwd=folder)
    flags = ["--rows", f"{training_rows + 1}:", "--broker", broker, "--processes", 1]
    return cli.as_json("run", "fitted.toml", "--data", data, *flags, cwd=folder)


def cost_of_the_guard(folder, result):
    guarded = fleetfuse.replay(folder / result["run"], folder / "guarded", guard=True)
    return result["accuracy"] - guarded.accuracy


def test_the_room(tmp_path, recordings, mosquitto):
    data, nodes = (
        recordings / "room/Occupancy_Estimation.csv",
        [f"S{n}=S{n}_*" for n in range(1, 8)],
    )
    result = fit_and_run(tmp_path, mosquitto, data, "Room_Occupancy_Count", nodes, 1462)
    assert result["rounds"] == 8667
    assert result["accuracy"] >= 0.97
    assert result["balanced_accuracy"] >= 0.83
    assert max(agent["accuracy_alone"] for agent in result["agents"].values()) < result["accuracy"]
    flips = [result["agents"][name]["flipped"] for name in result["ranking"]]
    assert (result["ranking"][0], flips) == ("S1", sorted(flips, reverse=True))
    report = (tmp_path / result["run"] / "report.html").read_text()
    ranked = report.partition("Who sways the decision")[2].partition("<h2>")[0]
    assert re.findall(r"<tr><td>(S\d)<", ranked) == result["ranking"]
    assert cost_of_the_guard(tmp_path, result) < 0.01


def test_the_road(tmp_path, recordings, mosquitto):
    data = recordings / "road/peugeot_207_01.csv"
    result = fit_and_run(tmp_path, mosquitto, data, "roadSurface", ROAD_AGENTS, 4307)
    assert result["accuracy"] >= 0.82
    assert 0.9 < result["agents"]["fuel"]["participation"] < 1
    assert cost_of_the_guard(tmp_path, result) < 0.01
