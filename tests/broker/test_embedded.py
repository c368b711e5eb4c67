import asyncio

import aiomqtt
import psutil
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from fleetfuse.testbed.children import Children
from fleetfuse.testbed.jobs import BrokerJob
from tests.support.services import until


@pytest.fixture(scope="module")
def embedded():
    with Children() as children:
        child = children.start("broker", "the broker", BrokerJob("open-sesame"))
        yield psutil.Process(child.process.pid), next(children.reports(child))


def test_it_listens_on_loopback_alone_and_hides_the_secret(embedded):
    process, port = embedded
    listening = [c.laddr for c in process.net_connections() if c.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", port)]
    assert "open-sesame" not in str([process.cmdline(), process.environ()])


async def test_the_secret_lets_a_client_in(embedded):
    login = {"username": "anyone", "password": "open-sesame"}
    async with aiomqtt.Client("127.0.0.1", embedded[1], **login) as client:
        await client.subscribe("t/+")
        await client.publish("t/1", b"hello")
        assert (await anext(client.messages)).payload == b"hello"


async def test_a_message_reaches_just_those_whose_filter_matches_even_after_one_left(embedded):
    def client():
        return aiomqtt.Client("127.0.0.1", embedded[1], username="u", password="open-sesame")

    async with client() as gone:
        await gone.subscribe([("f/a", 0), ("f/+", 0)])
    async with client() as exact, client() as level, client() as tree:
        expected = {
            exact: ("f/a", ["f/a", "end"]),
            level: ("f/+", ["f/a", "f/b", "end"]),
            tree: ("f/#", ["f/a", "f/b", "f/a/x", "end"]),
        }
        for receiver, (topic_filter, _) in expected.items():
            await receiver.subscribe([(topic_filter, 0), ("end", 0)])
        for topic in ("f/a", "f/b", "g/a", "f/a/x", "end"):
            await exact.publish(topic, b"x")
        for receiver, (_, topics) in expected.items():
            assert [(await anext(receiver.messages)).topic.value for _ in topics] == topics


@pytest.mark.parametrize(
    "login", [{}, {"username": "fleetfuse"}, {"username": "fleetfuse", "password": "öpen"}]
)
async def test_anyone_else_is_refused(embedded, login):
    with pytest.raises(aiomqtt.MqttError, match="Not authorized"):
        async with aiomqtt.Client("127.0.0.1", embedded[1], **login):
            pass


async def test_a_client_that_has_frozen_holds_up_nobody_else(embedded):
    frozen = Client(CallbackAPIVersion.VERSION2)  # it reads only while its loop is called
    frozen.username_pw_set("u", "open-sesame")
    subscribed = []
    frozen.on_connect = lambda *_: frozen.subscribe("calls")
    frozen.on_subscribe = lambda *_: subscribed.append(True)
    frozen.connect("127.0.0.1", embedded[1])
    until(lambda: frozen.loop() == 0 and subscribed, "the subscription")
    login = {"username": "u", "password": "open-sesame"}
    with frozen.socket():
        async with asyncio.timeout(20), aiomqtt.Client("127.0.0.1", embedded[1], **login) as live:
            await live.subscribe("calls")
            for _ in range(16):  # more than the sockets' buffers hold
                await live.publish("calls", bytes(2**20))
                assert len((await anext(live.messages)).payload) == 2**20
