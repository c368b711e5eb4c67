"""What `provision` and `revoke` leave in the folder."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest
from click.testing import CliRunner
from cryptography import x509
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import fleetfuse
from fleetfuse import scenarios
from fleetfuse.cli import main
from fleetfuse.deploy.members import Member
from fleetfuse.deploy.variables import variables_in
from fusion_core.address import Address
from tests.broker.secured import AWKWARD_NAMES
from tests.support.needs import program


def fleet(*names, **keys):
    return {"hypotheses": ["dry", "wet"], "agents": [{"name": name} for name in names], **keys}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def variables(folder):
    """As the shell reads them."""
    line = ["env", "-i", "sh", "-c", "set -a; . ./fleetfuse.env; env"]
    printed = subprocess.check_output(line, cwd=folder, encoding="utf-8")
    return dict(entry.split("=", 1) for entry in printed.splitlines())


def users(folder):
    lines = (folder / "broker/acl").read_text(encoding="utf-8").splitlines()
    return [line.removeprefix("user ") for line in lines if line.startswith("user ")]


def common_name(folder):
    certificate = x509.load_pem_x509_certificate((folder / "client.crt").read_bytes())
    return certificate.subject.rfc4514_string().removeprefix("CN=")


def command(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


@pytest.fixture
def site(tmp_path):
    return fleetfuse.provision(fleet("a", "b"), out=tmp_path / "site", hosts="hub.local").folder


def test_each_key_is_in_one_folder_and_for_its_owner_alone(tmp_path):
    before = os.umask(0)
    try:
        site = fleetfuse.provision(fleet("a", "b"), out=tmp_path / "site", hosts="hub").folder
    finally:
        os.umask(before)
    keys = {name: text for name, text in contents(site).items() if b"PRIVATE KEY" in text}
    clients = [f"{name}/client.key" for name in ("server", "operator", "agents/a", "agents/b")]
    assert keys.keys() == {"authority/ca.key", "broker/broker.key", *clients}
    assert len(set(keys.values())) == len(keys)
    assert {(site / name).stat().st_mode & 0o777 for name in keys} == {0o600}
    assert {path.stat().st_mode & 0o777 for path in site.glob("**/")} == {0o700}
    subprocess.run([program("git"), "init", "--quiet", tmp_path], check=True)
    assert subprocess.check_output(["git", "status", "--short"], cwd=tmp_path) == b""


def test_the_broker_sends_at_once_and_keeps_nothing(site):
    lines = (site / "broker/mosquitto.conf").read_text().splitlines()
    assert {"listener 8883", "set_tcp_nodelay true", "persistence false"} <= set(lines)


def test_a_device_gets_its_own_part_of_the_scenario_and_the_server_all(tmp_path):
    table = dict(scenarios.read("road"), interventions=[{"agent": "bus"}], fleet="depot")
    link = {"loss": 0.1, "delay": [0.1, 0.2], "outages": [{"seconds": 5}]}
    scorer = {"name": "camera", "weight": 0, "link": link, "columns": ["x", "y", "z"]}
    table["agents"] += [scorer | {"model": {"kind": "scores", "cap": 9}}, {"name": "bare"}]
    table["faults"] = [
        {"agent": "car", "kind": "inverted", "gain": 5, "on": 10, "off": 40},
        {"agent": "car-2", "kind": "biased", "offset": 3, "first_round": 500},
    ]
    whole = scenarios.load(table)
    fleetfuse.provision(table, out=tmp_path, hosts="hub")
    assert scenarios.load(tmp_path / "server/scenario.toml") == whole
    for agent in whole.agents:
        own = scenarios.load(tmp_path / "agents" / agent.name / "scenario.toml")
        assert own.agents == (replace(agent, weight=1.0),)
        assert (own.hypotheses, own.truth, own.seed) == (whole.hypotheses, whole.truth, whole.seed)
        assert own.interventions == ()
    assert b"lorry" not in b"".join(contents(tmp_path / "agents/taxi").values())


def test_a_second_run_changes_nothing_and_remembers_the_flags(tmp_path):
    flags = {"hosts": "::1", "port": 9000, "fleet": "depot", "prefix": "a/b", "period": 0.2}
    fleetfuse.provision(fleet("a", fleet="other"), out=tmp_path, readers=["board"], **flags)
    before = contents(tmp_path)
    for source in (fleet("a", fleet="other"), None):
        again = fleetfuse.provision(source, out=tmp_path)
        assert (again.issued, again.changed, contents(tmp_path)) == ([], [], before)
    assert variables(tmp_path / "readers/board")["FLEETFUSE_BROKER"] == "mqtts://[::1]:9000"


def test_a_new_agent_leaves_the_others_alone_and_moves_the_server_to_a_new_log(site):
    logs = [variables(site / "server")["FLEETFUSE_OUT"]]
    assert fleetfuse.provision(fleet("a", "b", rounds=5), out=site).log == logs[0]
    before = contents(site)
    done = fleetfuse.provision(fleet("a", "b", "c"), out=site)
    assert (done.issued, done.changed) == (["agents/c"], ["broker", "server", "agents/c"])
    assert {name for name, text in before.items() if contents(site)[name] != text} == {
        "authority/register.json",
        "broker/acl",
        "server/fleetfuse.env",
        "server/scenario.toml",
    }
    logs += [variables(site / "server")["FLEETFUSE_OUT"]]
    logs += [fleetfuse.provision(fleet("a", "b"), out=site).log]
    assert len(set(logs)) == 3


def test_a_new_host_keeps_the_old_one_and_the_key(site):
    key = (site / "broker/broker.key").read_bytes()
    fleetfuse.provision(out=site, hosts=["10.0.0.2"])
    certificate = x509.load_pem_x509_certificate((site / "broker/broker.crt").read_bytes())
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert {str(name.value) for name in names} == {"hub.local", "10.0.0.2"}
    assert variables(site / "agents/a")["FLEETFUSE_BROKER"] == "mqtts://10.0.0.2:8883"
    assert (site / "broker/broker.key").read_bytes() == key


def test_nothing_of_the_users_is_lost(site, caplog):
    (site / "agents/a/local.env").write_text("FLEETFUSE_SENSOR=camera:open\n")
    with (site / "broker/acl").open("a") as acl:
        acl.write("topic read #\n")
    before = contents(site)
    fleetfuse.revoke(site, "a")
    fleetfuse.provision(fleet("a", "b"), out=site)
    after = contents(site)
    assert after["agents/a/local.env"] == before["agents/a/local.env"]
    for name in ("broker/acl", "agents/a/client.key"):
        assert after[f"set-aside/{name}.1"] == before[name] != after[name]
    assert "broker/acl was edited" in caplog.text


def test_a_key_that_was_moved_to_its_device_is_not_replaced(site, caplog):
    before = users(site)
    (site / "agents/a/client.key").unlink()
    assert fleetfuse.provision(fleet("a", "b"), out=site).issued == []
    assert users(site) == before
    assert "no key is left here" in caplog.text


def test_a_command_cut_short_at_any_file_can_be_run_again(tmp_path, monkeypatch):
    replace_file = Path.replace
    for last in count():
        site, written = tmp_path / str(last), count()

        def until_full(draft, path, last=last, written=written):
            if next(written) >= last:
                raise OSError(28, "No space left on device")
            return replace_file(draft, path)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", until_full)
            done = command("provision", "--reader", "board", "--host", "hub", "--out", site)
        if done.exit_code == 0:
            break
        assert "No space left" in done.stderr
        assert not [*site.rglob("*.part")]
        fleetfuse.provision(readers="board", out=site, hosts="hub")
        assert users(site) == [common_name(site / "readers/board")]
        Address.of("mqtts://hub", credentials=site / "readers/board")  # the key fits
    assert last > 10


def test_commands_at_the_same_time_lose_nobody(site):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: fleetfuse.provision(out=site, readers=name), "wxyz"))
    assert {common_name(site / "readers" / name) for name in "wxyz"} < set(users(site))


def test_awkward_names_stay_text(tmp_path):
    keys = {"out": tmp_path / "site", "hosts": "hub", "fleet": "$(id)", "prefix": "%p/`id`\\"}
    done = fleetfuse.provision(fleet(*AWKWARD_NAMES), **keys)
    assert [path.name for path in tmp_path.iterdir()] == ["site"]
    for name, folder in zip(AWKWARD_NAMES, done.issued[2:], strict=True):
        told = variables(done.folder / folder)
        assert [told[f"FLEETFUSE_{key}"] for key in ("NAME", "FLEET", "PREFIX")] == [
            name,
            keys["fleet"],
            keys["prefix"],
        ]
        assert variables_in(done.folder / folder).items() <= told.items()
        assert scenarios.load(done.folder / folder / "scenario.toml").agents[0].name == name
    assert fleetfuse.revoke(done.folder, AWKWARD_NAMES).revoked == done.issued[2:]


def test_a_folders_own_variables_go_before_the_provisioned_ones(site):
    lines = ["\ufeff# mine", "", "FLEETFUSE_PERIOD = 0.2 ", "A='$x y'", 'B="a \\"b\\""', "C="]
    (site / "server/local.env").write_bytes("\r\n".join(lines).encode())
    found = variables_in(site / "server")
    assert [found[name] for name in ("FLEETFUSE_PERIOD", *"ABC")] == ["0.2", "$x y", 'a "b"', ""]
    assert found["FLEETFUSE_BROKER"] == "mqtts://hub.local:8883"


@pytest.mark.parametrize(
    "line", ["export A=1", 'A="open', 'A="1" # why', "A=1 # why", "camera:readings"]
)
def test_a_line_of_variables_that_is_in_doubt_is_refused(site, line):
    (site / "operator/local.env").write_text(f"\n{line}\n")
    with pytest.raises(fleetfuse.InputError, match=r"local\.env: line 2: write NAME=value"):
        variables_in(site / "operator")
    with pytest.raises(fleetfuse.InputError, match=r"has no fleetfuse\.env"):
        variables_in(site)


@given(st.text(min_size=1, max_size=100))
def test_any_name_has_a_plain_label_that_fits_a_common_name(name):
    member = Member("reader", name)
    assert member.label.isascii()
    assert member.label[0].isalnum()
    assert member.label.replace("-", "").replace("_", "").isalnum()
    assert len(f"{member.service}.{2**64 - 1:x}") <= 64


def test_systemd_accepts_the_units_and_the_shell_the_scripts(tmp_path):
    fleetfuse.provision(fleet("a", "%i\\"), out=tmp_path, hosts="hub")
    units = [*tmp_path.rglob("*.service")]
    verify = [program("systemd-analyze"), "verify", "--recursive-errors=no", *units]
    done = subprocess.run(verify, capture_output=True, text=True)
    assert (len(units), done.returncode, done.stderr) == (4, 0, "")
    for unit in units:
        subprocess.run(["sh", "-n", unit.with_name("install.sh")], check=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("road", "give --host"),
        ("--host hub", "nobody to provision"),
        ("road --host mqtts://hub", "no scheme or port"),
        ("road --host hub --port 0", "--port cannot be 0"),
        ("road --host hub --bind hub", "give an IP"),
        ("road --host hub --period nan", "--period cannot be"),
        ("road --host hub --prefix a/#", "the prefix cannot be"),
        ("road --host hub --fleet a+", "cannot hold /, +, #"),
        ("--host hub --reader ../x", "cannot hold /, +, #"),
        ("--host hub --reader x --reader X", "duplicate name"),
        ("--host hub --party x=+", "cannot hold /, +, #"),
        ("--host hub --party x=x", "other than itself"),
        ("--host hub --party x", "write NAME=NEIGHBOUR"),
        ("missing.toml --host hub", "no such file"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(tmp_path, arguments, message):
    done = command("provision", *arguments.split(), "--out", tmp_path / "site")
    assert (done.exit_code, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr
    assert not (tmp_path / "site").exists()


def test_a_refusal_changes_nothing(site):
    fleetfuse.provision(out=site, parties={"operator": ["a"], "a": ["operator"]})
    before = contents(site.parent)
    for call, message in [
        (lambda: fleetfuse.provision(fleet("A", "c"), out=site), "would share agents/A"),
        (lambda: fleetfuse.provision("road", out=site.parent, hosts="h"), "holds other files"),
        (lambda: fleetfuse.provision("road", out=site / "broker/acl"), "Not a directory"),
        (lambda: fleetfuse.compose("road", out=site), "made by `fleetfuse provision`"),
        (lambda: fleetfuse.revoke(site, ["b", "nobody"]), '"nobody" has no certificate'),
        (lambda: fleetfuse.revoke(site, "operator"), 'the operator or party "operator"'),
        (lambda: fleetfuse.revoke(site / "absent", "a"), "is no deployment"),
    ]:
        with pytest.raises(fleetfuse.InputError, match=message):
            call()
        assert contents(site.parent) == before
    assert fleetfuse.revoke(site, "operator", role="party").revoked == ["parties/operator"]


@pytest.mark.parametrize("name", ["ca.key", "ca.crt", "register.json"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"\0\xff")])
def test_a_damaged_authority_is_never_replaced(site, name, damage):
    damage(site / "authority" / name)
    before = contents(site)
    with pytest.raises(fleetfuse.InputError, match="authority/"):
        fleetfuse.provision(fleet("a", "b", "c"), out=site, hosts="hub")
    assert contents(site) == before


def test_the_commands_say_what_to_do_next(site):
    done = command("provision", "--out", site, "--party", "x=y, z", "--json")
    assert json.loads(done.stdout)["changed"] == ["broker", "parties/x"]
    assert "sudo sh install.sh" in command("revoke", site, "B").stdout
    assert [user.split(".")[0] for user in users(site)][2:] == ["agent-a", "party-x"]
    printed = command("acl", "road", "--prefix", "p", "--user-prefix", "u-").stdout
    assert "user u-agent-bus\ntopic read p/default/round\n" in printed
