import asyncio
import datetime
import signal
import socket
import ssl

import aiomqtt
import pytest
import trustme

from fusion_core.address import Address
from fusion_core.errors import InputError, RunError
from fusion_core.link import Link
from fusion_core.node import Node, Publication
from tests.support import mosquitto as broker


class Echo(Node):
    """On each connection it publishes everything at once, and collects what comes back."""

    subscriptions = ("echo",)

    def __init__(self, payloads, until=None):
        self.payloads, self.until, self.received = payloads, until or len(payloads), []
        self.connected, self.heard = asyncio.Event(), asyncio.Event()

    def tick(self, now):
        self.connected.set()
        return [Publication("echo", payload) for payload in self.payloads]

    def receive(self, topic, payload, now):
        self.received.append(payload)
        self.heard.set()
        self.finished = len(self.received) == self.until
        return []


async def echo(address, payloads):
    node = Echo(payloads)
    await asyncio.wait_for(Link(node, address).run_once(), 30)
    return node.received


async def until_noticed(caplog, words):
    async with asyncio.timeout(20):
        while words not in caplog.text:  # noqa: ASYNC110
            await asyncio.sleep(0.02)


def tls_settings(folder, **validity):
    authority, certificate = trustme.CA(), folder / "broker.pem"
    issued = authority.issue_cert("127.0.0.1", **validity)
    issued.private_key_and_cert_chain_pem.write_to_path(certificate)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    return f"allow_anonymous true\ncertfile {certificate}\nkeyfile {certificate}"


async def test_more_than_the_socket_takes_at_once_arrives_whole_and_in_order(mosquitto):
    payloads = [bytes([n]) * 400_000 for n in range(40)]
    assert await echo(Address.parse(mosquitto), payloads) == payloads


async def test_another_client_hears_us_and_an_error_in_the_node_reaches_the_caller(mosquitto):
    address, node = Address.parse(mosquitto), Echo([b"ping"])
    node.receive = lambda *_: 1 / 0
    async with aiomqtt.Client(address.host, address.port) as peer:
        await peer.subscribe("echo")
        with pytest.raises(ZeroDivisionError):
            await asyncio.wait_for(Link(node, address).run_once(), 10)
        assert (await anext(peer.messages)).payload == b"ping"


async def test_a_retained_message_is_not_taken_for_a_live_one(tmp_path):
    with broker.running(tmp_path) as running:
        async with aiomqtt.Client("127.0.0.1", running.port) as peer:
            await peer.publish("echo", b"old", qos=1, retain=True)
        assert await echo(Address.parse(running.url), [b"live"]) == [b"live"]


async def test_no_delay_is_set_on_the_socket(mosquitto, monkeypatch):
    sockets, create = [], socket.create_connection

    def remember(*arguments, **options):
        sockets.append(create(*arguments, **options))
        return sockets[-1]

    monkeypatch.setattr(socket, "create_connection", remember)
    node = Echo([], until=1)
    running = asyncio.create_task(Link(node, Address.parse(mosquitto)).run_once())
    await node.connected.wait()
    assert [s.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY) != 0 for s in sockets] == [True]
    running.cancel()


async def test_tls_is_verified_and_carries_a_burst(tmp_path):
    with broker.running(tmp_path, tls_settings(tmp_path)) as running:
        url = f"mqtts://127.0.0.1:{running.port}"
        with pytest.raises(RunError, match="certificate verify failed"):
            await echo(Address.of(url), [b"x"])
        with pytest.raises(RunError, match="wants mqtts://"):
            await echo(Address.of(running.url), [b"x"])
        payloads = [b"%d" % n for n in range(500)]
        address = Address.of(url, ca=tmp_path / "ca.pem")
        assert await echo(address, payloads) == payloads
    assert address.tls_context().verify_mode == ssl.CERT_REQUIRED


async def test_a_clock_in_the_past_gets_a_hint_and_more_tries(tmp_path, caplog):
    future = datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=900)
    with broker.running(tmp_path, tls_settings(tmp_path, not_before=future)) as running:
        address = Address.of(f"mqtts://127.0.0.1:{running.port}", ca=tmp_path / "ca.pem")
        node = Echo([b"x"])
        trying = asyncio.create_task(Link(node, address).run_lasting())
        await until_noticed(caplog, "this machine's clock says")
        assert not (await asyncio.wait([trying], timeout=0.3))[0]
        assert not node.connected.is_set()
        trying.cancel()


async def test_a_refused_login_and_a_closed_port_are_named(tmp_path):
    with broker.running(tmp_path, "allow_anonymous false") as running:
        address = Address.parse(running.url)
        with pytest.raises(RunError, match="refused the login"):
            await asyncio.wait_for(Link(Echo([b"x"]), address).run_lasting(), 10)
    with pytest.raises(RunError, match=f"cannot connect to the broker at {running.url}"):
        await echo(address, [b"x"])


async def test_a_broker_that_dies_ends_a_single_connection(tmp_path):
    with broker.running(tmp_path) as running:
        node = Echo([], until=1)
        node.connect = lambda _now: running.process.kill()
        with pytest.raises(RunError, match="was lost"):
            await asyncio.wait_for(Link(node, Address.parse(running.url)).run_once(), 10)


async def test_a_lasting_link_starts_before_the_broker_and_subscribes_again(tmp_path, caplog):
    port, node = broker.free_port(), Echo([b"x"], until=2)
    lasting = asyncio.create_task(Link(node, Address("127.0.0.1", port)).run_lasting())
    await until_noticed(caplog, "Connection refused; still trying")
    with broker.running(tmp_path, port=port):
        await asyncio.wait_for(node.heard.wait(), 10)
    with broker.running(tmp_path, port=port):
        await asyncio.wait_for(lasting, 10)
    assert node.received == [b"x", b"x"]


async def test_what_a_frozen_broker_does_not_take_is_dropped_and_counted(tmp_path, caplog):
    with broker.running(tmp_path) as running:
        node = Echo([bytes(2**20)] * 100)
        node.connect = lambda _now: running.process.send_signal(signal.SIGSTOP)
        sending = asyncio.create_task(Link(node, Address.parse(running.url)).run_once())
        await until_noticed(caplog, "the broker is too slow")
        sending.cancel()
    assert 50 < caplog.records[-1].args[0] < 100 - 31


@pytest.mark.parametrize(
    ("url", "login", "cause"),
    [
        ("mqtt://a", {"ca": "x"}, "certificates need an mqtts:// URL"),
        ("mqtts://a", {"credentials": "nowhere"}, "nowhere/ca.crt: cannot read the file"),
        ("mqtts://a", {"ca": __file__}, "holds no certificate"),
        ("mqtts://a", {"cert": __file__}, "not a certificate and its unencrypted key"),
        ("mqtts://a", {"key": "x"}, "a key needs its certificate"),
        ("mqtt://a", {"password": "x"}, "a password needs a user name"),
    ],
)
def test_a_mistake_in_the_login_is_named_before_any_connection(url, login, cause):
    with pytest.raises(InputError, match=cause):
        Address.of(url, **login)


def test_a_password_file_may_come_from_windows(tmp_path):
    (tmp_path / "secret").write_bytes(b"\xef\xbb\xbfp ss\r\n")
    assert Address.of("mqtt://a", user="u", password_file=tmp_path / "secret").password == "p ss"


def test_a_password_in_the_url_is_used_and_never_shown():
    address = Address.parse("mqtts://ann:p%40ss@[::1]")
    assert (address.user, address.password, str(address)) == ("ann", "p@ss", "mqtts://[::1]:8883")
    assert "p@ss" not in repr(address)


@pytest.mark.parametrize(
    "url", ["localhost:1883", "http://a:1", "mqtt://", "mqtt://a:x", "mqtt://a..b"]
)
def test_a_malformed_url_is_refused(url):
    with pytest.raises(InputError, match="must be mqtt://host:port"):
        Address.parse(url)
