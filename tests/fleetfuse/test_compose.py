"""The testbed, as Compose itself reads it. docker/check.py builds the images and runs it."""

import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest

import fleetfuse
from fleetfuse.cli import main
from tests.broker.secured import AWKWARD_NAMES
from tests.support.needs import program

ROOT = Path(__file__).parents[2]
SCENARIO = {"hypotheses": ["dry", "wet"], "agents": [{"name": name} for name in AWKWARD_NAMES]}


@pytest.fixture(scope="module")
def testbed(tmp_path_factory):
    return fleetfuse.compose(SCENARIO, out=tmp_path_factory.mktemp("a $testbed"), rounds=70)


@pytest.fixture(scope="module")
def services(testbed):
    command = [program("docker-compose"), "--profile", "*", "config", "--format", "json"]
    done = subprocess.run(command, cwd=testbed.folder, capture_output=True, check=True)
    assert done.stderr == b""  # it warns of each variable that a name would have named
    return json.loads(done.stdout.replace(b"$$", b"$"))["services"]


def test_each_agent_has_a_small_container_under_its_own_name(services):
    agents = [service for name, service in services.items() if name.startswith("agent-")]
    assert sorted(a["environment"]["FLEETFUSE_NAME"] for a in agents) == sorted(AWKWARD_NAMES)
    assert {(agent["cpus"], agent["mem_limit"]) for agent in agents} == {(0.25, str(2**29))}


def test_each_container_can_read_one_key_and_is_not_root(services):
    seen = []
    for name, service in services.items():
        mounts = [Path(each["source"]) for each in service["volumes"] if each["type"] == "bind"]
        keys = [key for mount in mounts for key in mount.rglob("*.key")]
        assert len(keys) == (name != "analysis")
        user = int(service["user"].split(":")[0])
        assert {path.stat().st_uid for path in [*mounts, *keys]} == {user} != {0}
        assert (service["read_only"], service["cap_drop"]) == (True, ["ALL"])
        assert "ports" not in service
        seen += keys
    assert len(set(seen)) == len(seen)
    assert "ca.key" not in {key.name for key in seen}


def test_the_services_understand_their_commands_and_variables(services, testbed, monkeypatch):
    told = {}
    for name in ("server", "agent-yes", "operator"):
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", services[name]["environment"])
            word, *arguments = services[name]["command"]
            told[name] = main.commands[word].make_context(word, arguments).params
    assert {flags["broker"] for flags in told.values()} == {"mqtts://broker:8883"}
    assert (told["server"]["rounds"], told["server"]["period"]) == (70, 0.1)
    assert told["server"]["out"] == f"/var/lib/fleetfuse/{testbed.log}"
    assert f"analyze {told['server']['out']}" in services["analysis"]["command"][0]
    assert told["agent-yes"]["health"] in services["agent-yes"]["healthcheck"]["test"][1]


def test_each_testbed_that_is_written_gets_a_new_log_and_keeps_its_keys(tmp_path, caplog):
    first, second = (fleetfuse.compose("road", out=tmp_path) for _ in range(2))
    assert (first.log != second.log, second.issued, caplog.text) == (True, [], "")
    fleetfuse.compose({"hypotheses": ["dry", "wet"], "agents": [{"name": "a"}]}, out=tmp_path)
    assert "FLEETFUSE_SENSOR" in caplog.text
    assert "agent-bus" not in (tmp_path / "compose.yaml").read_text()


def test_the_image_is_built_from_every_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    assert {f"!{name}" for name in packages} <= set((ROOT / ".dockerignore").read_text().split())
