"""A fleet across network namespaces, where the kernel drops packets and cuts agents off."""

import math
import os
import subprocess
from contextlib import ExitStack

import pytest

import fleetfuse
from tests.support.cli import write_toml
from tests.support.fleets import gaussian
from tests.support.needs import lacking, program
from tests.support.services import PATIENCE, Services, until

ROUNDS = 2500
MEANS = {"clear": 0.6, "lossy": 0.9, "parted": 0.7}


def inside(namespace):
    return [program("ip"), "netns", "exec", namespace]


def ip(words):
    subprocess.run([program("ip"), *words.split()], check=True)


def drop(namespace, condition):
    rules = (
        f"table inet t {{ chain c {{ type filter hook input priority 0; {condition} drop; }}; }}"
    )
    subprocess.run([*inside(namespace), program("nft"), rules], check=True)


@pytest.fixture
def namespaces():
    """A hub, and a spoke for each agent. Agent n reaches the hub at 10.77.n.1."""
    if os.geteuid() != 0:
        lacking("network namespaces need root")
    names = {name: f"ff{os.getpid()}-{name}" for name in ["hub", *MEANS]}
    with ExitStack() as stack:
        for namespace in names.values():
            ip(f"netns add {namespace}")
            stack.callback(ip, f"netns delete {namespace}")
            ip(f"-n {namespace} link set lo up")
        for n, name in enumerate(MEANS):
            ip(f"-n {names['hub']} link add v{n} type veth peer name v{n} netns {names[name]}")
            for host, namespace in enumerate([names["hub"], names[name]], start=1):
                ip(f"-n {namespace} address add 10.77.{n}.{host}/24 dev v{n}")
                ip(f"-n {namespace} link set v{n} up")
        yield names


def test_under_loss_and_a_partition_impact_agrees_at_the_measured_participation(
    namespaces, tmp_path
):
    agents = [{"name": name, "model": gaussian(0, mean)} for name, mean in MEANS.items()]
    table = {"hypotheses": ["x", "y"], "truth": "x", "forgetting": 0.2, "agents": agents}
    write_toml(tmp_path / "fleet.toml", table | {"guard": False})
    (tmp_path / "broker.conf").write_text(
        "listener 1883\nallow_anonymous true\nset_tcp_nodelay true\n"
    )
    drop(namespaces["lossy"], "numgen random mod 100 < 10")

    def logged():
        return sum(path.stat().st_size for path in tmp_path.glob("run/*.fflog"))

    with Services(tmp_path) as services:
        broker = [*inside(namespaces["hub"]), program("mosquitto"), "-c", tmp_path / "broker.conf"]
        services.callback(services.enter_context(subprocess.Popen(broker)).kill)
        for n, name in enumerate(MEANS):
            command = ["agent", "fleet.toml", "--name", name, "--broker", f"mqtt://10.77.{n}.1"]
            services.start(*command, before=inside(namespaces[name]))
        command = ["server", "fleet.toml", "--out", "run", "--period", 0.008, "--rounds", ROUNDS]
        server = services.start(
            *command, "--broker", "mqtt://127.0.0.1", before=inside(namespaces["hub"])
        )
        until(lambda: logged() > 100_000, "the first third")
        drop(namespaces["parted"], "")
        until(lambda: logged() > 130_000, "the partition to last")
        subprocess.run([*inside(namespaces["parted"]), program("nft"), "flush ruleset"], check=True)
        assert server.wait(PATIENCE) == 0

    analysis, history = fleetfuse.analyze(tmp_path / "run"), fleetfuse.history(tmp_path / "run")
    clear, lossy, parted = (agent.participation for agent in analysis.agents.values())
    assert max(lossy, parted) < clear - 0.05
    assert history.spoke[-200:, 2].any()
    assert analysis.replay_error < 1e-12

    # The asymmetric protocol's closed form: Σ π p d / (δ + β π_m p_m), with d = mean² / 2.
    def belief_lost(pinned):
        shares = {name: agent.participation / 3 for name, agent in analysis.agents.items()}
        push = sum(shares[name] * mean**2 / 2 for name, mean in MEANS.items() if name != pinned)
        return 1 / (1 + math.exp(push / (0.2 + 0.8 * shares.get(pinned, 0))))

    for name, agent in analysis.agents.items():
        impact = agent.impact
        assert impact.theory == pytest.approx(belief_lost(name) - belief_lost(None))
        assert abs(impact.measured - impact.theory) < impact.high - impact.low
        assert impact.low > 0
