"""Every command that ends by itself, on a small input and along each way of growing.

Each is timed once as a process, with its peak memory. Below a few seconds it is also timed inside
this warm process, which is the cost of its Python call.
"""

import os
import re
import shutil
import subprocess
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import trustme

import fleetfuse
from benchmarks.analysis import write_log
from benchmarks.harness import TUNED
from fleetfuse import scenarios
from fleetfuse.cli import main as command_line
from tests.support import mosquitto
from tests.support.cli import COMMAND, write_toml
from tests.support.services import Services

SIZES = {  # agents, hypotheses, rounds
    "2 agents": (2, 2, 100),
    "200 agents": (200, 2, 1000),
    "2,000 agents": (2000, 2, 1000),
    "20 hypotheses": (12, 20, 1000),
    "200 hypotheses": (12, 200, 1000),
    "100,000 rounds": (12, 2, 10**5),
    "1,000,000 rounds": (12, 2, 10**6),
}
WARM_BELOW = 4  # seconds


def peak_kib(pid):
    """Not from wait4, whose figure starts at that of the parent."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) if found else 0


def measure(size, words, *, repeatable=True):
    """In `words`, OUT stands for a path that is new each time."""

    def arguments():
        return words.replace("OUT", f"out-{time.time_ns()}").split()

    start = time.perf_counter()
    with Path("errors").open("w+") as errors:
        process = subprocess.Popen(
            [*COMMAND, *arguments()], stdout=subprocess.DEVNULL, stderr=errors
        )
        peak = 0
        while process.poll() is None:
            peak = max(peak, peak_kib(process.pid))
            time.sleep(0.005)
        errors.seek(0)
        assert process.returncode == 0, (words, errors.read())
    seconds, warm = time.perf_counter() - start, ""
    for _ in range(2 if repeatable and seconds < WARM_BELOW else 0):
        start = time.perf_counter()
        with Path(os.devnull).open("w") as sink, redirect_stdout(sink), redirect_stderr(sink):
            command_line(arguments(), standalone_mode=False)
        warm = f"{time.perf_counter() - start:6.2f} s warm"
    name = " ".join(word for word in words.split()[:2] if word.isalpha() or word.startswith("-"))
    print(f"{name:22} {size:28} {seconds:6.2f} s {peak / 1024:5.0f} MiB {warm}", flush=True)


def write_fleet(agents, hypotheses, rounds):
    """No two agents are alike."""
    random = np.random.default_rng(1)
    members = [
        {
            "name": f"a{k}",
            "weight": random.uniform(0.5, 2),
            "participation": random.uniform(0.2, 1),
            "model": {"kind": "gaussian", "mean": random.normal(0, 0.4, hypotheses).tolist()},
        }
        for k in range(agents)
    ]
    names = [f"h{h}" for h in range(hypotheses)]
    table = {"hypotheses": names, "truth": "h0", "forgetting": 0.05, "rounds": rounds}
    return write_toml(Path("fleet.toml"), table | {"agents": members})


def scenarios_and_logs(folder):
    os.chdir(folder)
    for size, (agents, hypotheses, rounds) in SIZES.items():
        log = write_log(
            Path(f"log-{time.time_ns()}"), scenarios.load(write_fleet(agents, hypotheses, rounds))
        )
        commands = [
            f"simulate fleet.toml --protocol symmetric --trials {10 if rounds > 1000 else 100}",
            f"analyze {log}",
            f"report {log} --out OUT.html",
            f"export {log} --out OUT.csv",
            f"replay {log} --pin a0 --out OUT",
        ]
        if rounds <= 1000:
            commands += [
                "theory fleet.toml",
                "balance fleet.toml --out OUT.toml",
                "sweep fleet.toml --vary forgetting=0.05,0.1 --trials 10 --out OUT.csv",
                "provision fleet.toml --host localhost --out OUT",
            ]
        for words in commands:
            measure(size, words)


def services(folder):
    """What operators and parties call, with the other side running."""
    os.chdir(folder)
    shutil.copytree(Path(__file__).parents[1] / "examples/parties/road", ".", dirs_exist_ok=True)
    query = "--outcome claim --do assist=on"
    measure("road", "scenario road --out OUT.toml")
    measure("the paper", "reproduce --out OUT")
    for flag in ("", "--in-process"):
        measure(
            f"3 parties {flag}", f"identify maker.toml operator.toml insurer.toml {query} {flag}"
        )
    with mosquitto.running(folder, TUNED) as broker, Services(folder, broker=broker.url) as others:
        for party in ("operator", "insurer"):
            others.start("party", f"{party}.toml")
        others.run("ask", "maker.toml", *query.split())  # by its end, both listen
        measure("3 parties", f"ask maker.toml {query} --broker {broker.url}")
        for size in ("2 agents", "2,000 agents"):
            write_fleet(*SIZES[size])
            measure(size, "acl fleet.toml")
            measure(size, "compose fleet.toml --out OUT")
            depot = f"depot-{SIZES[size][0]}"
            fleetfuse.provision("fleet.toml", out=depot, hosts=["localhost"])
            measure(size, f"revoke {depot} a1", repeatable=False)
            server = others.start("server", "fleet.toml", "--out", size, "--period", 0.1)
            while fleetfuse.status(broker=broker.url).stage != "running":
                pass
            measure(size, f"watch --once --broker {broker.url}")
            measure(size, f"intervene --pin a0 --broker {broker.url}")
            server.kill()


def tables(folder):
    os.chdir(folder)
    for rows in (100, 10**5, 10**6):
        random = np.random.default_rng(1)
        state = np.arange(rows) // 25 % 2
        values = np.column_stack([state, random.normal(state[:, None] * 0.5, 1, (rows, 12))])
        titles = ",".join(["state", *(f"c{k}" for k in range(12))])
        np.savetxt("sensors.csv", values, ["%d"] + ["%.4f"] * 12, ",", header=titles, comments="")
        scores = random.uniform(0.01, 0.99, rows)
        values = np.column_stack(
            [np.arange(rows) // 4 + 1.8e9, np.arange(rows) % 4, scores, 1 - scores]
        )
        np.savetxt("scores.csv", values, "%d,a%d,%.4f,%.4f", header="time,agent,x,y", comments="")
        agents = " ".join(f"--agent a{k}=c{k}" for k in range(12))
        size = f"{rows:,} rows"
        measure(size, f"fit sensors.csv --label state {agents} --out fitted.toml --force")
        flags = f"--rows {rows - 99}: --no-report --processes 1"
        measure(size, f"run fitted.toml --data sensors.csv {flags} --out OUT")
        measure(size, "import scores.csv --values scores --out OUT")


def brokers(folder):
    os.chdir(folder)
    authority, key = trustme.CA(), folder / "broker.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(key)
    authority.cert_pem.write_to_path("ca.pem")
    os.environ["SSL_CERT_FILE"] = str(folder / "ca.pem")
    with (
        mosquitto.running(folder, TUNED) as plain,
        mosquitto.running(folder, f"{TUNED}\ncertfile {key}\nkeyfile {key}") as secure,
    ):
        flags = {
            "embedded": "",
            "Mosquitto": f"--broker {plain.url}",
            "with TLS": f"--broker mqtts://127.0.0.1:{secure.port}",
        }
        for size in ("2 agents", "200 agents", "2,000 agents", "200 hypotheses"):
            write_fleet(*SIZES[size])
            for name, flag in flags.items():
                rounds = 10 if size == "2,000 agents" else 100
                words = (
                    f"run fleet.toml --rounds {rounds} --no-report --processes 2 --out OUT {flag}"
                )
                measure(f"{size}, {name}", words)
