"""The server's last status, as Prometheus metrics over HTTP."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from fusion_core.address import LOOPBACK
from fusion_core.control import Status
from fusion_core.errors import InputError, RunError, quote

_OF_AGENTS = [
    (CounterMetricFamily, "fused", "fused", "Uplinks that were fused."),
    (CounterMetricFamily, "late", "late", "Uplinks that missed their deadline."),
    (GaugeMetricFamily, "participation", "participation", "Over about a hundred rounds."),
    (GaugeMetricFamily, "silent_for", "silent_seconds", "Since anything came from the agent."),
    (GaugeMetricFamily, "delay", "delay_seconds", "From a call to its uplink, 90th percentile."),
    (GaugeMetricFamily, "pinned", "pinned", "1 if the agent is pinned."),
    (GaugeMetricFamily, "aside", "aside", "1 if the guard has set the agent aside."),
]


class _Metrics(Collector):
    def __init__(self, status: Callable[[], Status]) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status()
        yield GaugeMetricFamily("fleetfuse_round", "The last round logged.", status.latest.round)
        belief = GaugeMetricFamily("fleetfuse_belief", "The fused belief.", labels=["hypothesis"])
        for hypothesis, probability in status.latest.belief.items():
            belief.add_metric([hypothesis], probability)
        yield belief
        messages = CounterMetricFamily("fleetfuse_messages", "By their fate.", labels=["kind"])
        for kind, count in status.messages.items():
            messages.add_metric([kind], count)
        yield messages
        for family, field, name, meaning in _OF_AGENTS:
            metric = family(f"fleetfuse_agent_{name}", meaning, labels=["agent"])
            for agent in status.agents:
                if (value := getattr(agent, field)) is not None:
                    metric.add_metric([agent.name], value)
            yield metric


def read_endpoint(text: str) -> tuple[str, int]:
    """From PORT, which stays on the loopback interface, or from HOST:PORT."""
    try:
        parts = urlsplit(f"//{text}" if ":" in text else f"//:{text}")
        if parts.port and not parts.path:
            return parts.hostname or LOOPBACK, parts.port
    except ValueError:
        pass
    raise InputError(f"--metrics cannot be {quote(text)}; write PORT or HOST:PORT")


@contextmanager
def exposed(status: Callable[[], Status], host: str, port: int) -> Iterator[None]:
    registry = CollectorRegistry()
    registry.register(_Metrics(status))
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(port, host, registry)
    except (OSError, UnicodeError) as error:
        raise RunError(f"cannot serve metrics on {host}:{port}: {error}") from None
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
