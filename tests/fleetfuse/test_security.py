"""Each rule of docs/security.md, tried against a real Mosquitto with an independent client."""

import asyncio
import json
import shutil
import socket
import ssl
import subprocess
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from types import SimpleNamespace

import aiomqtt
import msgpack
import pytest

import fleetfuse
from tests.broker import secured
from tests.broker.secured import AWKWARD_NAMES, deliveries, received, settled
from tests.support import mosquitto
from tests.support.cli import COMMAND
from tests.support.needs import program

ROOT = "site/fusion/depot"
MODEL = {"kind": "gaussian", "mean": [0, 1]}
OTHERS = {
    "readers": ["board"],
    "parties": {"maker": ["operator"], "operator": ["maker", "city"], "city": ["operator"]},
}
FOLDERS = ["server", "operator", "agents/a", "agents/b", "readers/board"]
FOLDERS += [f"parties/{name}" for name in OTHERS["parties"]]
ALLOWED = {
    ("server", "round", "agents/a"),
    ("server", "round", "agents/b"),
    ("server", "down/a", "agents/a"),
    ("server", "down/b", "agents/b"),
    ("server", "decision", "operator"),
    ("server", "decision", "readers/board"),
    ("server", "monitor", "operator"),
    ("server", "monitor", "server"),
    ("server", "control/reply", "operator"),
    ("operator", "control/request", "server"),
    ("agents/a", "up/a", "server"),
    ("agents/b", "up/b", "server"),
    ("parties/maker", "link/maker/operator", "parties/operator"),
    ("parties/operator", "link/operator/maker", "parties/maker"),
    ("parties/operator", "link/operator/city", "parties/city"),
    ("parties/city", "link/city/operator", "parties/operator"),
}
FORBIDDEN = ["up/c", "up/a/more", "down/c", "link/maker/city", "link/city/maker", "other"]
TOPICS = [f"{ROOT}/{topic}" for topic in {*FORBIDDEN, *(topic for _, topic, _ in ALLOWED)}]
TOPICS += ["site/fusion/other/up/a", "site/fusion/other/round", "elsewhere"]


def scenario(*names):
    agents = [{"name": name, "model": MODEL} for name in names]
    agents[1]["participation"] = 0
    shared = {"hypotheses": ["dry", "wet"], "truth": "wet", "fleet": "depot"}
    return shared | {"protocol": "symmetric", "agents": agents}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("site"), mosquitto.free_port()
    place = {"hosts": ["127.0.0.1"], "port": port, "bind": "127.0.0.1", "prefix": "site/fusion"}
    fleetfuse.provision(scenario("a", "b"), out=folder, period=0.05, **place, **OTHERS)
    with secured.running(folder / "broker") as broker:

        def provision(*names):
            done = fleetfuse.provision(scenario(*names), out=folder)
            broker.reload()
            return done

        def client(name, **options):
            return secured.client(folder / name, port, **options)

        yield SimpleNamespace(
            folder=folder, port=port, broker=broker, provision=provision, client=client
        )


@asynccontextmanager
async def connected(clients):
    async with AsyncExitStack() as stack:
        yield {name: await stack.enter_async_context(client) for name, client in clients.items()}


def expected():
    return {(sender, f"{ROOT}/{topic}", receiver) for sender, topic, receiver in ALLOWED}


def answer_to_login(site, folder=None):
    """What the broker says to a bare CONNECT: the CONNACK, or why TLS failed."""
    context = ssl.create_default_context(cafile=site.folder / "broker/ca.crt")
    if folder is not None:
        context.load_cert_chain(folder / "client.crt", folder / "client.key")
    with (
        socket.create_connection(("127.0.0.1", site.port), timeout=20) as plain,
        context.wrap_socket(plain, server_hostname="127.0.0.1") as tls,
    ):
        try:
            tls.sendall(b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x3c\x00\x00")
            return tls.recv(4)
        except (ssl.SSLError, ConnectionError):
            return b""


WELCOME = b"\x20\x02\x00\x00"


async def test_each_member_has_its_own_topics_and_no_others(site):
    async with connected({name: site.client(name) for name in FOLDERS}) as clients:
        assert await deliveries(clients, TOPICS) == expected()


async def test_neither_a_user_name_nor_a_will_lets_an_agent_speak_as_another(site):
    acl = (site.folder / "broker/acl").read_text()
    user = next(line[5:] for line in acl.splitlines() if line.startswith("user agent-b."))
    async with site.client("server") as server:
        await server.subscribe("#")
        for name in "ba":
            will = aiomqtt.Will(f"{ROOT}/up/{name}", b"will")
            options = {"username": user, "identifier": user, "protocol": aiomqtt.ProtocolVersion.V5}
            async with site.client("agents/a", will=will, **options) as a:
                await a.publish(f"{ROOT}/up/{name}", b"said")
                await settled(a)
                async with site.client("agents/a", **options) as again:  # which fires the will
                    await settled(again)
        assert await received(server) == [(f"{ROOT}/up/a", b"said"), (f"{ROOT}/up/a", b"will")]


def test_strangers_are_refused(site, tmp_path):
    fleetfuse.provision(scenario("a", "b"), out=tmp_path, hosts="127.0.0.1")
    assert answer_to_login(site, site.folder / "agents/a") == WELCOME
    assert answer_to_login(site) == b""
    site.broker.await_line("did not return a certificate")
    assert answer_to_login(site, tmp_path / "agents/a") == b""
    site.broker.await_line("certificate verify failed")
    with pytest.raises(fleetfuse.RunError, match="check whether the port wants mqtts://"):
        fleetfuse.status(broker=f"mqtt://127.0.0.1:{site.port}")


def test_a_client_verifies_the_authority_and_the_host(site, tmp_path):
    fleetfuse.provision(readers="board", out=tmp_path, hosts="127.0.0.1")
    login = {"credentials": site.folder / "operator"}
    with pytest.raises(fleetfuse.RunError, match="certificate verify failed"):
        fleetfuse.status(
            broker=f"mqtts://127.0.0.1:{site.port}", ca=tmp_path / "broker/ca.crt", **login
        )
    with pytest.raises(fleetfuse.RunError, match="Hostname mismatch"):
        fleetfuse.status(broker=f"mqtts://localhost:{site.port}", **login)


async def test_a_revoked_agent_is_cut_off_and_stays_so_when_its_name_is_issued_again(
    site, tmp_path
):
    up, call, down = (f"{ROOT}/{topic}" for topic in ("up/c", "round", "down/c"))

    def traffic(name):
        return {(name, up, "server"), ("server", call, name), ("server", down, name)}

    async with site.client("server") as server:  # it stays connected through every reload
        assert site.provision("a", "b", "c").issued == ["agents/c"]
        old = shutil.copytree(site.folder / "agents/c", tmp_path / "old")
        async with site.client(old) as c:
            clients = {"server": server, "old": c}
            assert await deliveries(clients, [up, call, down]) == traffic("old")

            fleetfuse.revoke(site.folder, "c")
            site.broker.reload()
            assert await deliveries(clients, [up, call, down]) == set()
            assert answer_to_login(site, old) == b""

            assert site.provision("a", "b", "c").issued == ["agents/c"]
            async with site.client("agents/c") as new:
                assert await deliveries(clients | {"new": new}, [up, call, down]) == traffic("new")
            assert answer_to_login(site, old) == b""


async def test_an_agent_that_leaves_the_scenario_has_no_topics_until_it_returns(site):
    site.provision("a", "b", "d")
    async with connected({name: site.client(name) for name in ("server", "agents/d")}) as clients:
        site.provision("a", "b")
        assert await deliveries(clients, [f"{ROOT}/round", f"{ROOT}/up/d"]) == set()
        assert site.provision("a", "b", "d").issued == []
        assert len(await deliveries(clients, [f"{ROOT}/round", f"{ROOT}/up/d"])) == 2


async def test_a_broker_with_everyone_revoked_lets_nobody_read(tmp_path):
    port, parties = mosquitto.free_port(), {"x": ["y"], "y": ["x"]}
    fleetfuse.provision(
        out=tmp_path, hosts="127.0.0.1", port=port, bind="127.0.0.1", parties=parties
    )
    clients = {name: secured.client(tmp_path / "parties" / name, port) for name in parties}
    with secured.running(tmp_path / "broker") as broker:
        async with connected(clients):
            assert len(await deliveries(clients, ["fleetfuse/default/link/x/y"])) == 1
            fleetfuse.revoke(tmp_path, parties)
            broker.reload()
            assert await deliveries(clients, ["fleetfuse/default/link/x/y"]) == set()


async def test_awkward_names_get_their_own_topics_and_no_others(site):
    folders = site.provision("a", "b", *AWKWARD_NAMES).issued
    topics = [f"{ROOT}/up/{name}" for name in AWKWARD_NAMES]
    async with connected({name: site.client(name) for name in [*folders, "server"]}) as clients:
        assert await deliveries(clients, topics) == {
            (folder, topic, "server") for folder, topic in zip(folders, topics, strict=True)
        }


async def test_a_party_may_send_a_few_mebibytes_but_no_more(site):
    topic = f"{ROOT}/link/maker/operator"
    async with site.client("parties/operator") as receiver:
        await receiver.subscribe(topic)
        async with site.client("parties/maker") as sender:
            await sender.publish(topic, bytes(6 * 2**20), qos=1)
        async with site.client("parties/maker") as sender:
            sending = asyncio.create_task(sender.publish(topic, bytes(9 * 2**20)))
            await asyncio.to_thread(site.broker.await_line, "oversize packet")
            sending.cancel()
        assert [len(payload) for _, payload in await received(receiver)] == [6 * 2**20]


def test_a_fleet_runs_from_its_folders_and_a_silent_agent_never_sees_the_belief(site, tmp_path):
    site.provision("a", "b")

    def start(folder, *arguments):
        line = [*COMMAND, *arguments, "--folder", folder]
        process = subprocess.Popen(line, cwd=site.folder, stdout=subprocess.PIPE)
        stack.enter_context(process)
        stack.callback(process.kill)
        return process

    async def listen_as_b():
        async with site.client("agents/b") as b, asyncio.timeout(60):
            await b.subscribe("#")
            server = start("server", "server", "--rounds", "20", "--out", tmp_path / "run")
            heard = []
            while True:
                heard.append(msgpack.unpackb((await anext(b.messages)).payload))
                if heard[-1][0] == "start.1":
                    await b.publish(f"{ROOT}/up/b", msgpack.packb(["hello.1", 7]))
                if heard[-1][0] == "end.1":
                    return server, heard

    with ExitStack() as stack:
        agent = start("agents/a", "agent")
        server, heard = asyncio.run(listen_as_b())
        assert (server.wait(20), agent.wait(20)) == (0, 0)
        assert json.loads(agent.stdout.readlines()[-1])["decision"] == "wet"
    assert {message[0] for message in heard} == {"start.1", "welcome.1", "call.1", "end.1"}
    assert [message[2:] for message in heard if message[0] == "call.1"] == [
        [number, None] for number in range(1, 21)
    ]


async def test_the_printed_acl_gives_an_existing_broker_the_same_rules(tmp_path):
    users = ["server", "operator", "agent-a", "agent-b", "reader-board"]
    users += ["party-maker", "party-operator", "party-city"]
    acl, passwords = tmp_path / "acl", tmp_path / "passwords"
    acl.write_text(
        fleetfuse.acl(scenario("a", "b"), prefix="site/fusion", user_prefix="depot-", **OTHERS)
    )
    passwords.write_text("".join(f"depot-{user}:secret\n" for user in users))
    await asyncio.to_thread(subprocess.check_call, [program("mosquitto_passwd"), "-U", passwords])
    with mosquitto.running(tmp_path, f"acl_file {acl}\npassword_file {passwords}") as broker:
        clients = {
            name: aiomqtt.Client(
                "127.0.0.1", broker.port, username=f"depot-{user}", password="secret"
            )
            for name, user in zip(FOLDERS, users, strict=True)
        }
        async with connected(clients):
            assert await deliveries(clients, TOPICS) == expected()
