"""The services under faults, at scale, and for long.

Each is run by itself: field.resume, field.thousand, field.million and field.slow.
"""

import json
import signal
import statistics
import time
from contextlib import ExitStack

import numpy as np
import psutil

import fleetfuse
from benchmarks.harness import TUNED
from tests.support import mosquitto
from tests.support.cli import write_toml
from tests.support.fleets import gaussian
from tests.support.services import Services

SERVER = ["server", "fleet.toml", "--out", "run"]


def fleet(*agents, **keys):
    agents = [{"model": gaussian(0, 0.3, 0.6)} | agent for agent in agents]
    return {"hypotheses": [*"xyz"], "truth": "x", "forgetting": 0.05, "agents": agents} | keys


def resume(folder):
    """Seconds from a part's return until a round has every agent again; five times each."""
    write_toml(folder / "fleet.toml", fleet({"name": "a", "count": 3}, protocol="symmetric"))
    port = mosquitto.free_port()
    with Services(folder, broker=f"mqtt://127.0.0.1:{port}", period=0.1) as services:
        broker = services.enter_context(ExitStack())
        broker.enter_context(mosquitto.running(folder, TUNED, port=port))
        decisions = services.listen(port, "fleetfuse/default/decision")
        commands = {"server": SERVER} | {
            name: ["agent", "fleet.toml", "--name", name] for name in ("a-1", "a-2", "a-3")
        }
        parts = {name: services.start(*command) for name, command in commands.items()}

        def until_whole():
            began = time.time()
            while (last := json.loads(decisions.get()))["speakers"] < 3 or last["time"] < began:
                pass
            return last["time"] - began

        def restart(name):
            parts[name] = services.start(*commands[name])

        faults = {
            "agent killed": (lambda: parts["a-1"].kill(), lambda: restart("a-1")),
            "agent frozen": (
                lambda: parts["a-2"].send_signal(signal.SIGSTOP),
                lambda: parts["a-2"].send_signal(signal.SIGCONT),
            ),
            "broker killed": (
                broker.close,
                lambda: broker.enter_context(mosquitto.running(folder, TUNED, port=port)),
            ),
            "server killed": (lambda: parts["server"].kill(), lambda: restart("server")),
        }
        until_whole()
        for name, (harm, mend) in faults.items():
            seconds = []
            for _ in range(5):
                harm()
                time.sleep(6)  # long enough for every back-off to reach its longest
                mend()
                seconds.append(until_whole())
            print(f"{name:14} median {statistics.median(seconds):.2f} s, most {max(seconds):.2f} s")


def thousand(folder):
    """1,000 agents at participation 0.5 and 10 rounds a second, for 300 rounds."""
    with mosquitto.running(folder, TUNED) as broker:
        for protocol in ("asymmetric", "symmetric"):
            scenario = fleet({"name": "a", "count": 1000, "participation": 0.5}, protocol=protocol)
            options = {"period": 0.1, "rounds": 300, "broker": broker.url, "report": False}
            counts = fleetfuse.run(scenario, out=folder / protocol, **options).messages
            times = fleetfuse.history(folder / protocol).times
            on_time = counts["fused"] / (counts["fused"] + counts["late"])
            print(
                f"{protocol:11} {counts['fused']:,} fused, {on_time:.2%} on time, "
                f"{1 / np.diff(times).mean():.2f} rounds/s"
            )


def million(folder):
    """The memory of the server and an agent over a million rounds, and then a restart."""
    write_toml(folder / "fleet.toml", fleet({"name": "a"}, protocol="symmetric"))
    with (
        mosquitto.running(folder, TUNED) as broker,
        Services(folder, broker=broker.url) as services,
    ):
        server = services.start(*SERVER, "--period", 0.0005)
        agent = services.start("agent", "fleet.toml", "--name", "a")
        for mark in (10_000, 100_000, 500_000, 1_000_000):
            while (status := fleetfuse.status(broker=broker.url)).latest.round < mark:
                time.sleep(2)
            sizes = [psutil.Process(p.pid).memory_info().rss / 2**20 for p in (server, agent)]
            server_mib, agent_mib = (f"{size:.1f} MiB" for size in sizes)
            print(f"round {mark:9,}: server {server_mib}, agent {agent_mib}, {status.messages}")
        server.kill()
        began = time.monotonic()
        services.run(*SERVER, "--rounds", 1)
        print(f"a restart finds the log's end in {time.monotonic() - began:.2f} s")


def slow(folder):
    """Five agents with 100 to 1,500 ms of delay each way, each with a minute-long outage."""
    outages = [[{"start": 20 + 55 * k, "seconds": 60}] for k in range(5)]
    delays = [0.1, 0.4, 0.8, [0.1, 1.5], 1.5]
    agents = [
        {"name": f"a{k}", "link": {"delay": delay, "outages": outages[k]}}
        for k, delay in enumerate(delays)
    ]
    scenario = fleet(*agents, protocol="symmetric")
    analysis = fleetfuse.run(scenario, out=folder / "run", period=4, rounds=90, report=False)
    for name, agent in analysis.agents.items():
        print(f"{name}: in {agent.participation:.0%} of the rounds, {agent.late} late")
    print(f"replay error {analysis.replay_error}")
