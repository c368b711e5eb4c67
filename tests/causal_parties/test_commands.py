"""`identify`, `party` and `ask`, with real processes and real brokers."""

import asyncio
import json
import runpy
import shutil
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import aiomqtt
import numpy as np
import pytest

import fleetfuse
from causal_parties import Responder, resolve_party
from fusion_core.address import Address
from fusion_core.link import Link
from fusion_core.topics import Topics
from tests.support import cli
from tests.support.causal import Model, numbers, party, random_case, write_parties

EXAMPLES = Path(__file__).parents[2] / "examples/parties"
ROAD = ["maker.toml", "operator.toml", "insurer.toml"]


@pytest.fixture
def examples(tmp_path):
    return shutil.copytree(
        EXAMPLES, tmp_path / "examples", ignore=shutil.ignore_patterns("*.jsonl")
    )


@pytest.fixture(scope="module")
def generator():
    return runpy.run_path(str(EXAMPLES / "generate.py"))


def test_the_road_example_gets_the_sign_that_the_plain_conditional_misses(examples, generator):
    flags = ["--outcome", "claim", "--do", "assist=on", "--versus", "assist=off"]
    answer = cli.as_json("identify", *ROAD, *flags, cwd=examples / "road")
    on, off = (
        generator["distribution"](generator["ROAD"], ["claim"], assist=value)["yes",]
        for value in ("on", "off")
    )
    cell, contrast = answer["distribution"][1], answer["contrast"][1]
    assert (answer["status"], answer["reason"], cell["values"]) == (
        "identified",
        None,
        {"claim": "yes"},
    )
    assert cell["low"] < on < cell["high"]
    assert contrast["low"] < on - off < contrast["high"] < 0

    files = [examples / "road" / name for name in ROAD]
    plain = [
        numbers(fleetfuse.identify(files, outcome="claim", given={"assist": x}, in_process=True))[1]
        for x in ("on", "off")
    ]
    assert plain[0] > plain[1]
    here = fleetfuse.identify(files, outcome="claim", do={"assist": "on"}, in_process=True)
    assert (here.distribution[1].p, here.distribution[1].low) == pytest.approx(
        (cell["p"], cell["low"])
    )
    assert all(file.with_suffix(".sent.jsonl").stat().st_size for file in files)


def test_the_product_example_covers_its_truth(examples, generator):
    files = sorted(examples.glob("product/*.toml"))
    cell = fleetfuse.identify(files, outcome="Y", do={"X": 1}, in_process=True).distribution[1]
    assert (
        cell.low < generator["distribution"](generator["PRODUCT"], ["Y"], X="1")["1",] < cell.high
    )


def test_a_fault_in_one_process_is_bad_input(examples):
    (examples / "road/insurer.csv").write_text("incident,cover,claim,n\nno,,no,1\n")
    files = [examples / "road" / name for name in ROAD]
    with pytest.raises(
        fleetfuse.InputError, match=r'insurer\.csv: line 2, column "cover": the value is missing'
    ):
        fleetfuse.identify(files, outcome="claim", do={"assist": "on"})


def test_one_party_prints_its_formula_and_a_refusal_exits_with_0(tmp_path):
    (file,) = write_parties(tmp_path, [party("a", "X -> M -> Y; X <-> Y")])
    done = cli.fleetfuse("identify", file, "--outcome", "Y", "--do", "X=1", "--versus", "X=0")
    assert "= Σ_{M} P(M | X) [Σ_{X'} P(X') P(Y | M, X')]" in done.stdout
    assert "Y = 1  0.5000     +0.0000" in done.stdout
    (file,) = write_parties(tmp_path, [party("a", "X -> Y; X <-> Y")])
    answer = cli.as_json("identify", file, "--outcome", "Y", "--do", "X", "--check")
    assert (answer["status"], answer["distribution"]) == ("not-identifiable", [])


async def test_random_models_match_the_truth_over_mosquitto(mosquitto, tmp_path):
    matched = 0
    for seed in (n for n in range(16) if n % 4):
        case, topics = random_case(seed), Topics(f"random-{seed}")
        first, *others = case.parties()
        tasks = []
        for table in others:
            ready = asyncio.Event()
            node = Responder(resolve_party(table).with_data(), topics, on_ready=ready.set)
            tasks.append(asyncio.create_task(Link(node, Address.parse(mosquitto)).run_once()))
            await ready.wait()
        first["record"] = str(tmp_path / "sent.jsonl")
        where = {"broker": mosquitto, "fleet": topics.fleet}
        answer = await asyncio.to_thread(fleetfuse.ask, first, **where, **case.query)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        assert answer == fleetfuse.identify([first, *others], **case.query)
        if answer.status == "identified":
            assert numbers(answer) == pytest.approx(case.model.truth(**case.query), abs=1e-9)
            matched += 1
    assert matched >= 8


@contextmanager
def serving(file, *flags):
    command = [*cli.COMMAND, "party", file, *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "is listening" in process.stderr.readline()
            yield process
        finally:
            process.kill()


def secretive_parties():
    """Every private name, and each of its values, holds the word "secret"."""
    edges = "secretA>X X>S secretA>S S>secretB secretB>T T>Y secretC>Y secretC>W secretD>V"
    arrows = [edge.split(">") for edge in edges.split()]
    model = Model.draw(
        np.random.default_rng(1), [*arrows, "SV"], [("secretC", "W"), ("T", "secretB")]
    )
    holdings = {
        "a": ["secretA", "X", "S"],
        "b": ["S", "secretB", "T", "secretD", "V"],
        "c": ["T", "Y", "secretC", "W"],
    }
    tables = model.parties(holdings, ["ab", "bc"], rows=1e4)
    for table in tables:
        table["queryable"] = [v for v in table["queryable"] if "secret" not in v]
        for name in (name for name in table["data"] if "secret" in name):
            table["data"][name] = np.where(table["data"][name], "secret-yes", "secret-no")
    tables[1]["values"] = {"secretD": ["secret-yes", "secret-no", "secret-unseen"]}
    tables[2]["values"] = {"W": [0, 1, 2]}
    return model, tables


async def test_lasting_parties_send_nothing_private_and_record_all_they_send(mosquitto, tmp_path):
    model, tables = secretive_parties()
    files = write_parties(tmp_path, tables)
    flags = ["--broker", mosquitto, "--fleet", "private"]

    def ask(file, **query):  # in a running loop, as in a notebook
        return fleetfuse.ask(file, broker=mosquitto, fleet="private", replicates=100, **query)

    async with aiomqtt.Client("127.0.0.1", Address.parse(mosquitto).port) as spy:
        await spy.subscribe("fleetfuse/private/#")
        with ExitStack() as stack:
            processes = [stack.enter_context(serving(file, *flags)) for file in files]
            answer = cli.as_json("ask", files[0], *flags, "--outcome", "Y", "--do", "X=1")
            truth = model.truth(["Y"], {"X": 1})
            assert [cell["p"] for cell in answer["distribution"]] == pytest.approx(truth)
            query = {"outcome": ["Y"], "do": {"X": 0}, "given": {"V": 1}}
            for file in files:
                assert numbers(ask(file, **query)) == pytest.approx(model.truth(**query))
            assert ask(files[0], outcome="Y", given={"W": 2}).status == "insufficient-data"
            assert ask(files[0], outcome="Y", do={"T": 1}, check=True).status == "identified"
            with pytest.raises(fleetfuse.InputError, match="not one of the values"):
                ask(files[0], outcome="Y", do={"V": 5})
            with pytest.raises(fleetfuse.InputError, match="does not list"):
                ask(files[0], outcome="Y", do={"secretA": "secret-yes"})

            processes[2].send_signal(signal.SIGTERM)
            assert processes[2].wait(10) == 0
            with pytest.raises(fleetfuse.RunError, match='party "c" did not answer "b"'):
                ask(files[0], outcome="Y", do={"X": 1}, timeout=1)

        await spy.publish("fleetfuse/private/end", b"")
        traffic = []
        async for message in spy.messages:
            if not message.payload:
                break
            traffic.append((str(message.topic), message.payload))

    assert len(traffic) > 200
    assert [payload for _, payload in traffic if b"secret" in payload.lower()] == []
    assert not any(repr(answer["distribution"][1]["p"])[:12].encode() in p for _, p in traffic)
    records = [
        json.loads(line)
        for file in files
        for line in file.with_suffix(".sent.jsonl").read_text(encoding="utf-8").splitlines()
    ]
    recorded = {(entry["topic"], json.dumps(entry["message"])) for entry in records}
    assert {(topic, json.dumps(json.loads(payload))) for topic, payload in traffic} <= recorded
