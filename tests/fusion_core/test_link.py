import asyncio
import ssl

import aiomqtt
import pytest
import trustme

from fusion_core.address import Address
from fusion_core.errors import InputError, RunError
from fusion_core.link import connect
from fusion_core.messages import Publication
from tests.support import mosquitto as broker


async def echo(address, payloads):
    """Publish everything at once, and collect what comes back."""
    received = []
    async with connect(address, ["echo"]) as link:

        def on_message(_topic, payload):
            received.append(payload)
            if len(received) == len(payloads):
                link.finish()

        for payload in payloads:
            link.publish(Publication("echo", payload))
        await asyncio.wait_for(link.serve(on_message, lambda: None), 30)
    return received


async def test_more_than_the_socket_takes_at_once_arrives_whole_and_in_order(mosquitto):
    payloads = [bytes([n]) * 400_000 for n in range(40)]
    assert await echo(Address.parse(mosquitto), payloads) == payloads


async def test_another_client_hears_us_and_an_error_in_a_callback_reaches_the_caller(mosquitto):
    address = Address.parse(mosquitto)
    async with aiomqtt.Client(address.host, address.port) as peer, connect(address, ["in"]) as link:
        await peer.subscribe("out")
        link.publish(Publication("out", b"ping"))
        assert (await anext(peer.messages)).payload == b"ping"
        serving = asyncio.create_task(link.serve(lambda *_: 1 / 0, lambda: None))
        await peer.publish("in", b"pong")
        with pytest.raises(ZeroDivisionError):
            await asyncio.wait_for(serving, 10)


async def test_tls_is_verified_and_carries_a_burst(tmp_path, monkeypatch):
    authority = trustme.CA()
    certificate = tmp_path / "broker.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    settings = f"allow_anonymous true\ncertfile {certificate}\nkeyfile {certificate}"
    with broker.running(tmp_path, settings) as running:
        address = Address.parse(f"mqtts://127.0.0.1:{running.port}")
        with pytest.raises(RunError, match="certificate verify failed"):
            await echo(address, [b"x"])
        monkeypatch.setenv(ssl.get_default_verify_paths().openssl_cafile_env, f"{tmp_path}/ca.pem")
        payloads = [b"%d" % n for n in range(500)]
        assert await echo(address, payloads) == payloads


async def test_a_refused_login_and_a_closed_port_are_named(tmp_path):
    with broker.running(tmp_path, "allow_anonymous false") as running:
        address = Address.parse(running.url)
        with pytest.raises(RunError, match="refused the login"):
            await echo(address, [b"x"])
    with pytest.raises(RunError, match=f"cannot connect to the broker at {running.url}"):
        await echo(address, [b"x"])


async def test_a_broker_that_dies_ends_the_link(tmp_path):
    with broker.running(tmp_path) as running:
        async with connect(Address.parse(running.url), ["x"]) as link:
            with pytest.raises(RunError, match="was lost"):
                await asyncio.wait_for(link.serve(lambda *_: None, running.process.kill), 10)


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
