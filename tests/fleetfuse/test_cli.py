import ast
import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import get_args

import pytest
from click.testing import CliRunner

import fleetfuse
from fleetfuse.cli import main, options
from fusion_core.rules import Protocol
from tests.support import cli, memory
from tests.support.fleets import gaussian, paper, trio, trio_table

STORED = Path(__file__).parents[1] / "stored/format-1/run"


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    """Call a command in this process, where starting another is an error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(subprocess.Popen, "__init__", None)
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def one_agent(**keys):
    return {"agents": [{"name": "a", "model": gaussian(0, 1, 2)} | keys]}


@pytest.mark.parametrize(
    ("changes", "flags", "message"),
    [
        ({"seeed": 1}, [], 's.toml: unknown key "seeed"'),
        (one_agent(model=gaussian(0, 1)), [], 's.toml: agent "a": mean has 2 entries'),
        ({"agents": one_agent()["agents"] * 2}, [], "s.toml: duplicate name"),
        (one_agent(weight=-1), [], 's.toml: agent "a": weight cannot be -1'),
        (one_agent(model=gaussian(0, 1, 2, std=0)), [], "divergence is infinite"),
        (one_agent(model={"kind": "scores"}), [], "cannot be emulated"),
        ({"agents": [{"name": "a"}]}, [], 'agent "a" has no model'),
        (one_agent(columns="v"), ["--data", "d.csv"], 'd.csv: agent "a": there is no column "v"'),
        (one_agent(), ["--data", "d.csv"], 'd.csv: line 3, column "a": "fast" is not a finite'),
        (one_agent(), ["--data", "d.csv", "--label", "q"], 'there is no column "q"'),
        (one_agent(), ["--data", "e.csv"], "e.csv: cannot read the file"),
        ({}, ["--rows", "1:5"], "need --data"),
        ({}, ["--broker", "localhost"], "must be mqtt://host:port"),
        ({}, ["--user", "ann"], "give --broker"),
        ({}, ["--rounds", "0"], "'--rounds': 0 is not in the range"),
        ({}, ["--out", "."], "a run never overwrites"),
        ({}, ["--out", "d.csv"], "a run never overwrites"),
    ],
)
def test_bad_input_gives_one_line_before_any_process_starts(
    invoke, tmp_path, changes, flags, message
):
    cli.write_toml(tmp_path / "s.toml", trio_table(**changes))
    (tmp_path / "d.csv").write_text("a,b\n1,2\nfast,4\n")
    result = invoke("run", "s.toml", *flags)
    assert (result.exit_code, result.stdout) == (2, "")
    [line] = result.stderr.splitlines()
    assert message in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["d.csv", "s.toml"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "raod"], "raod: no such file; the bundled scenarios are paper, road"),
        (["analyze", "."], "holds no run log"),
        (["replay", ".", "--weight", "a=x", "--out", "r"], '--weight cannot be "a=x"'),
        (["sweep", "paper", "--vary", "seed", "--out", "s"], "write PATH=VALUES"),
        (["watch"], "Give it, or set FLEETFUSE_BROKER."),
        (["scenario", "raod"], 'did you mean "road"?'),
        (["fit", "d.csv", "--label", "x", "--agent", "a", "--out", "s"], "write NAME=COLUMN"),
    ],
)
def test_other_commands_refuse_likewise(invoke, words, message):
    result = invoke(*words)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("words", "function"),
    [
        ("server", "serve"),
        ("agent --name a", "serve_agent"),
        ("watch --once", "status"),
        ("intervene", "intervene"),
        ("party p.toml", "serve_party"),
        ("ask p.toml --outcome y", "ask"),
    ],
)
def test_a_folder_sets_up_any_client_and_a_missing_file_is_explained(
    invoke, tmp_path, monkeypatch, words, function
):
    def command(*_, **flags):
        seen.update(flags, folder=Path.cwd())
        raise fleetfuse.InputError("p.toml: no such file")

    seen, shell = {}, {"FLEETFUSE_PASSWORD": "another broker's", "FLEETFUSE_FLEET": "other"}
    fleetfuse.provision("road", out="site", hosts="127.0.0.1", fleet="depot")
    monkeypatch.setattr(os, "environ", os.environ | shell)
    monkeypatch.setattr(fleetfuse, function, command)
    result = invoke(*words.split(), "--prefix", "typed", "--folder", "site/server")
    assert result.stderr.endswith("a relative path starts from site/server\n")
    expected = {"broker": "mqtts://127.0.0.1:8883", "fleet": "depot", "prefix": "typed"}
    assert seen.items() >= (expected | {"folder": tmp_path / "site/server"}).items()
    assert "password" not in seen


NOTICE_UNDER_A_BAR = """
import logging
from fleetfuse.cli import main
from fleetfuse.cli.progress import progress_bar

main.callback()
with progress_bar("rounds", at_once=True) as report:
    report(1000, 2000)
    logging.getLogger("fleetfuse").warning("mind")
"""


def test_on_a_terminal_a_notice_does_not_land_on_the_progress_bar():
    screen, terminal = pty.openpty()
    command, env = [sys.executable, "-c", NOTICE_UNDER_A_BAR], os.environ | {"TERM": "xterm"}
    subprocess.run(command, stderr=terminal, env=env, check=True)
    os.close(terminal)
    shown = b""
    with os.fdopen(screen, "rb", 0) as file, suppress(OSError):  # Linux ends it with EIO
        while more := file.read(4096):
            shown += more
    before, found, _ = shown.partition(b"note: mind")
    assert found
    assert b"1,000 of 2,000 rounds" in before
    assert before.endswith(b"\x1b[2K")  # the code that clears the line


@pytest.mark.parametrize("name", ["paper", "road"])
def test_a_bundled_scenario_is_written_out_with_its_comments(invoke, tmp_path, name):
    assert invoke("scenario", name, "--out", "mine.toml").exit_code == 0
    assert (tmp_path / "mine.toml").read_text(encoding="utf-8").count("# ") > 10
    assert invoke("theory", "mine.toml").stdout == invoke("theory", name).stdout != ""
    assert invoke("scenario", name, "--out", "mine.toml").exit_code == 2


def test_compose_answers_in_json_as_provision_does(invoke):
    composed, provisioned = (
        json.loads(invoke(*words.split(), "--json").stdout)
        for words in ("compose road --out t", "provision road --host 127.0.0.1 --out p")
    )
    assert (composed.keys(), composed["testbed"]) == (provisioned.keys(), True)


def test_theory_prints_strict_json_and_writes_the_mean_at_every_round(tmp_path):
    scenario = cli.write_toml(tmp_path / "s.toml", trio_table())
    flags = ["--protocol", "symmetric", "--protocol", "synchronous", "--means", tmp_path / "m.csv"]
    result = cli.as_json("theory", scenario, *flags)
    assert list(result) == ["symmetric", "synchronous"]
    assert result["symmetric"]["log_ratio"] == {"y": None, "z": None}
    last = cli.read_csv(tmp_path / "m.csv")[-1]
    assert float(last["log_ratio.y"]) == pytest.approx(60 * result["synchronous"]["growth"]["y"])


def test_the_summary_gives_the_numbers_and_the_verdict_in_words(invoke, tmp_path):
    analysis = fleetfuse.analyze(memory.logged(tmp_path, paper(rounds=600)).folder)
    text = " ".join(invoke("analyze", tmp_path).stdout.split())
    ratio = analysis.log_ratio["H1"]
    assert f"against H1 {ratio.measured:.3f} {ratio.low:.3f} to {ratio.high:.3f} 1.606" in text
    assert "Verdict: agrees. The run matches the theory" in text


def test_names_are_not_taken_for_markup(invoke, tmp_path):
    scenario = trio(hypotheses=["x", "[/red]", ":smile:"], agents=one_agent(name="[b]")["agents"])
    text = invoke("analyze", memory.logged(tmp_path, scenario).folder).stdout
    assert all(name in text for name in ["[/red]", ":smile:", "[b]"])


@pytest.mark.parametrize(
    ("words", "needless"),
    [
        (["run", "--help"], {"numpy", "scipy", "rich", "amqtt", "paho", "msgspec"}),
        (["theory", "road"], {"scipy", "matplotlib", "paho"}),
        (["export", STORED, "--out", "run.csv"], {"scipy", "matplotlib", "paho"}),
        (["acl", "road"], {"scipy", "matplotlib", "amqtt"}),
    ],
)
def test_a_quick_command_loads_nothing_heavy(tmp_path, words, needless):
    command = [sys.executable, "-X", "importtime", "-m", "fleetfuse", *words]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & needless


def test_the_lazy_names_match_what_they_stand_for():
    assert tuple(options.PROTOCOL.choices) == get_args(Protocol)
    stub = ast.parse(Path(fleetfuse.__file__).with_suffix(".pyi").read_text())
    names = [alias.asname for line in stub.body for alias in line.names]
    assert fleetfuse.__all__ == names
    assert all(callable(getattr(fleetfuse, name)) for name in names)


def test_output_that_cannot_be_written_gives_one_line():
    with Path("/dev/full").open("w") as full:
        for words in (["theory", "paper"], ["theory", "paper", "--json"], ["scenario", "road"]):
            done = subprocess.run([*cli.COMMAND, *words], stdout=full, stderr=-1, text=True)
            assert (done.returncode, done.stderr) == (1, "error: No space left on device\n")
