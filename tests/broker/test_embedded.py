import aiomqtt
import psutil
import pytest

from fleetfuse.testbed.children import Children
from fleetfuse.testbed.jobs import BrokerJob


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


@pytest.mark.parametrize(
    "login", [{}, {"username": "fleetfuse"}, {"username": "fleetfuse", "password": "öpen"}]
)
async def test_anyone_else_is_refused(embedded, login):
    with pytest.raises(aiomqtt.MqttError, match="Not authorized"):
        async with aiomqtt.Client("127.0.0.1", embedded[1], **login):
            pass
