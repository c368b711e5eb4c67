"""`server`, `agent`, `watch` and `intervene` as real processes on a real Mosquitto."""

import asyncio
import json
import resource
import signal
import subprocess
import sys
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

import fleetfuse
from fusion_core.runlog import RunLog
from tests.support import memory
from tests.support import mosquitto as brokers
from tests.support.cli import write_toml
from tests.support.fleets import gaussian, trio, trio_table
from tests.support.needs import program
from tests.support.services import PATIENCE, Services, until

STATES = ["normal", "crowded", "accident"]
SERVER = ["server", "fleet.toml", "--out", "run", "--period", "0.1"]


@pytest.fixture
def services(tmp_path, mosquitto, request):
    with Services(tmp_path, broker=mosquitto, fleet=f"f{abs(hash(request.node.name))}") as each:
        each.where = {"broker": mosquitto, "fleet": each.env["FLEETFUSE_FLEET"]}
        yield each


def without_models(folder, *names, **keys):
    table = {"hypotheses": STATES, "agents": [{"name": name} for name in names], "guard": False}
    return write_toml(folder / "fleet.toml", table | keys)


def until_speakers(decisions, count, kept=None):
    """Read on, past what has already come, to a round with so many speakers."""
    backlog = decisions.qsize()
    for read in range(2000):
        decision = json.loads(decisions.get(timeout=PATIENCE))
        if kept is not None:
            kept.append(decision)
        if read >= backlog and decision["speakers"] == count:
            return decision
    raise AssertionError(f"no round had {count} speakers")


def evidence_of(run, agent):
    """The distinct likelihoods that an agent's uplinks held, from the export."""
    fleetfuse.export(run, run.parent / "uplinks.csv", uplinks=True, force=True)
    rows = np.genfromtxt(run.parent / "uplinks.csv", delimiter=",", names=True, dtype=None)
    own = rows[rows["agent"] == agent]
    return np.unique(np.exp([own[f"evidence{state}"] for state in STATES]).T.round(9), axis=0)


def test_rounds_resume_after_each_part_is_killed_and_no_published_round_is_lost(tmp_path):
    agents = [{"name": name, "model": gaussian(0, 0.5, 1)} for name in "abc"]
    write_toml(tmp_path / "fleet.toml", trio_table(agents=agents, protocol="symmetric"))
    port, published = brokers.free_port(), []
    with Services(tmp_path, broker=f"mqtt://127.0.0.1:{port}") as services, ExitStack() as broker:
        a, b, c = (services.start("agent", "fleet.toml", "--name", name) for name in "abc")
        server = services.start(*SERVER)
        until(lambda: "still trying" in server.said(), "the server to miss its broker")
        broker.enter_context(brokers.running(tmp_path, port=port))
        decisions = services.listen(port, "fleetfuse/default/decision")
        until_speakers(decisions, 3, published)

        a.kill()
        until_speakers(decisions, 2, published)
        b.send_signal(signal.SIGSTOP)
        until_speakers(decisions, 1, published)
        a = services.start("agent", "fleet.toml", "--name", "a")
        b.send_signal(signal.SIGCONT)
        until_speakers(decisions, 3, published)

        broker.close()
        broker.enter_context(brokers.running(tmp_path, port=port))
        until_speakers(decisions, 3, published)

        server.kill()
        server.wait()
        server = services.start(*SERVER)
        until(lambda: "serving" in server.said(), "the restart")
        until_speakers(decisions, 3, published)
        assert fleetfuse.analyze(tmp_path / "run").replay_error < 1e-12  # while it grows

        for process in (server, a, b, c):
            process.terminate()
        assert [process.wait(PATIENCE) for process in (server, a, b, c)] == [0] * 4
        assert "Traceback" not in "".join(process.said() for process in (server, a, b, c))

    history, analysis = fleetfuse.history(tmp_path / "run"), fleetfuse.analyze(tmp_path / "run")
    assert history.rounds.tolist() == list(range(1, analysis.rounds + 1))
    numbers = [decision["round"] for decision in published]
    assert numbers == sorted(set(numbers))
    np.testing.assert_allclose(
        np.exp(history.log_beliefs[np.array(numbers) - 1]),
        [list(decision["belief"].values()) for decision in published],
    )
    assert analysis.events == {"start": 2, "join": 7}
    assert analysis.guard


def test_an_operator_watches_pins_and_scrapes_and_a_second_server_is_turned_away(services):
    run, port = services.folder / "run", brokers.free_port()
    without_models(services.folder, "[bold]bus", "taxi")
    server = services.start(*SERVER, "--metrics", port, "--health", "healthy")
    until(lambda: run.exists() and fleetfuse.status(**services.where).stage == "running", "rounds")

    done = services.run("intervene", "--pin", "taxi=0.1,0.1,0.8", "--json")
    first = json.loads(done.printed())["round"]
    shown = services.run("watch", "--once").printed()
    assert "[bold]bus" in shown
    assert "pinned, absent" in shown
    with Path("/dev/full").open("w") as disk:
        full = services.run("watch", "--json", stdout=disk)
    assert full.returncode == 1
    assert full.said() == "error: No space left on device\n"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"http://127.0.0.1:{port}/metrics"
    ) as page:
        families = {f.name: f.samples for f in text_string_to_metric_families(page.read().decode())}
    assert families["fleetfuse_round"][0].value >= first
    assert [sample.value for sample in families["fleetfuse_agent_pinned"]] == [0, 1]
    listening = [c.laddr for c in psutil.Process(server.pid).net_connections() if not c.raddr]
    assert listening == [("127.0.0.1", port)]
    assert (services.folder / "healthy").exists()

    with pytest.raises(fleetfuse.InputError, match='"taxo" is not one of the agents'):
        fleetfuse.intervene(pin="taxo", **services.where)
    released = fleetfuse.intervene(release="taxi", **services.where)
    pinned = [n for block in RunLog(run).blocks() if block.policy.pins for n in block.numbers]
    assert pinned == list(range(first, released))

    second = services.run("server", "fleet.toml", "--out", "other")
    assert (second.returncode, server.poll()) == (1, None)
    assert "another server is already driving the fleet" in second.said()
    assert not list((services.folder / "other").glob("*.fflog"))


OWN_CODE = """
import itertools, math, os, threading

def flaky(attempts=itertools.count()):
    print("opening the camera"), os.write(1, b"driver loaded\\n")
    if next(attempts) == 0:
        raise OSError("the camera is unplugged")
    return lambda: 2.0

def hung():
    yield 2.0
    threading.Event().wait()

def model():
    return lambda speed: {"accident": 0.0, "crowded": math.log(speed), "normal": 0.0}
"""


def test_real_sensors_join_a_server_without_models_and_a_bad_one_is_only_absent(
    services, mosquitto
):
    without_models(services.folder, "piped", "flaky", "hung", "plain")
    (services.folder / "own.py").write_text(OWN_CODE)
    address, fleet = urlsplit(mosquitto), services.where["fleet"]
    decisions = services.listen(address.port, f"fleetfuse/{fleet}/decision")
    server = services.start(*SERVER)
    piped = services.start("agent", "--name", "piped", "--stdin", stdin=subprocess.PIPE)
    flaky, hung = (
        services.start("agent", "--name", name, "--sensor", f"own:{name}", "--model", "own:model")
        for name in ("flaky", "hung")
    )
    example = Path(__file__).parents[2] / "examples/plain_agent.py"
    plain = subprocess.Popen(
        [sys.executable, example, "127.0.0.1", str(address.port), fleet, "plain"]
    )
    services.callback(plain.wait)
    services.callback(plain.kill)
    until(lambda: hung.printed() and piped.printed(), "decisions to reach the agents")
    until_speakers(decisions, 2)

    lines = ["\ufeffstarting up", "x" * 2**21, '{"Crowded": 0.1, "normal": 0.7, "accident": 0.2}']
    piped.stdin.write("\r\n".join(lines))
    piped.stdin.close()
    assert piped.wait(PATIENCE) == 0
    until_speakers(decisions, 2)
    for process in (server, flaky, hung):
        process.terminate()
        assert process.wait(PATIENCE) == 0

    assert "skipped line 1: expected scores by name, such as" in piped.said()
    assert "skipped line 2: it is over 1 MiB long" in piped.said()
    assert "OSError: the camera is unplugged (own.py, line 7)" in flaky.said()
    for chatter in ("opening", "driver loaded"):
        assert (chatter in flaky.said(), chatter in flaky.printed()) == (True, False)
    assert json.loads(flaky.printed().splitlines()[-1]).keys() == {"round", "decision", "belief"}
    run = services.folder / "run"
    analysis, spoke = fleetfuse.analyze(run), fleetfuse.history(run).spoke.sum(axis=0)
    assert [spoke[k] + analysis.agents[name].late for k, name in [(0, "piped"), (2, "hung")]] == [
        1,
        1,
    ]
    np.testing.assert_allclose(evidence_of(run, "flaky"), [[0.25, 0.5, 0.25]])
    np.testing.assert_allclose(evidence_of(run, "plain"), [[0.6, 0.2, 0.2]])


async def test_an_embedded_agent_offers_readings_and_reads_each_decision(services):
    without_models(services.folder, "bus", forgetting=0)
    services.start(*SERVER)
    scores = {"normal": 0.2, "crowded": 0.5, "accident": 0.3}
    async with asyncio.timeout(PATIENCE), fleetfuse.Agent("bus", **services.where) as agent:
        async for decision in agent.decisions():
            with pytest.raises(fleetfuse.InputError, match="not a probability"):
                agent.observe(scores | {"normal": 2})
            agent.observe(scores)
            if decision.belief["crowded"] > 0.7:
                break
    assert agent.decision.decision == "crowded"
    assert fleetfuse.status(**services.where).latest.round >= decision.round  # inside a loop
    heard = fleetfuse.history(services.folder / "run").spoke[: decision.round].sum()
    product = np.array(list(scores.values())) ** heard
    assert list(decision.belief.values()) == pytest.approx(product / product.sum())

    with pytest.raises(fleetfuse.RunError, match='the scenario has no agent "tram"'):
        async with asyncio.timeout(PATIENCE), fleetfuse.Agent("tram", **services.where) as agent:
            await anext(agent.decisions())


def test_a_full_disk_stops_the_server_and_the_log_goes_on_afterwards(services):
    without_models(services.folder, "bus")
    command = ["server", "fleet.toml", "--out", "run", "--period", "0.001", "--rounds", 300]
    services.start("agent", "--name", "bus", "--stdin", stdin=subprocess.PIPE)
    full = services.run(
        *command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
    )
    assert full.returncode == 1
    assert (
        full.said().splitlines()[-1].startswith("error: run: cannot write the log: File too large")
    )
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))}
    assert services.run(*command, **limit).returncode == 1
    assert len(list(services.folder.glob("run/*.fflog"))) == 1
    assert 0 < fleetfuse.analyze(services.folder / "run").rounds < 300
    assert services.run(*command).returncode == 0
    assert fleetfuse.history(services.folder / "run").rounds.tolist() == list(range(1, 301))


def test_an_agent_with_tls_a_password_and_a_prefix_stays_small_and_shows_no_secret(tmp_path):
    secret = "correct-horse"
    subprocess.run(
        [program("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "u", secret], check=True
    )
    (tmp_path / "acl").write_text("user u\ntopic site/7/#\n")
    (tmp_path / "secret").write_text(f"{secret}\n")
    files = {"password_file": "users", "acl_file": "acl"}
    settings = "".join(f"{key} {tmp_path / name}\n" for key, name in files.items())
    write_toml(tmp_path / "fleet.toml", trio_table(agents=trio_table()["agents"][:1]))
    with brokers.running(tmp_path, brokers.mutual_tls(tmp_path) + settings) as broker:
        url = f"mqtts://127.0.0.1:{broker.port}"
        login = {"ca": "ca.pem", "cert": "client", "user": "u", "password": secret}
        with Services(tmp_path, broker=url, prefix="site/7", **login) as services:
            server = services.start(*SERVER, "--password-file", "secret")
            agent = services.start("agent", "fleet.toml", "--name", "a", "--every-round")
            until(lambda: agent.printed().count("\n") > 10, "rounds")
            assert psutil.Process(agent.pid).memory_info().rss < 45 * 2**20
            shown = [*psutil.Process(server.pid).cmdline(), *psutil.Process(agent.pid).cmdline()]
    logs = [path.read_bytes() for path in (tmp_path / "run").iterdir()]
    assert secret not in str([shown, logs, server.said(), agent.said()])


def test_run_takes_a_period_and_emulates_the_links(tmp_path):
    link = {"delay": 0.3}
    agents = [{"name": "near", "model": gaussian(0, 1, 2)}]
    agents += [agents[0] | {"name": "far", "link": link}]
    options = {"period": 0.1, "rounds": 20, "processes": 1, "report": False}
    analysis = fleetfuse.run(trio_table(agents=agents), out=tmp_path, **options)
    near, far = analysis.agents.values()
    assert (analysis.rounds, analysis.period, far.participation) == (20, 0.1, 0)
    assert near.participation > 0.5
    assert far.late > 5
    assert "of the uplinks missed their deadline" in analysis.notes[0]


def test_a_server_guards_its_fleet_unless_told_not_to(services, caplog):
    pinned = {"interventions": [{"agent": "a"}]}
    for keys, words in [({}, "on"), (pinned, "off, because"), ({"guard": False}, "off, as the")]:
        run = services.folder / words
        done = memory.logged(run, trio(), origin="recorded")  # so that the server stops at once
        with pytest.raises(fleetfuse.InputError, match="not the log of a real-time run"):
            fleetfuse.serve(trio_table(**keys), out=done.folder, **services.where)
        assert caplog.messages[-1].startswith(f"the guard is {words}")
