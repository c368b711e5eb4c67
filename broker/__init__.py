"""The embedded MQTT broker, for runs on a machine that has none."""

from broker.embedded import serve

__all__ = ["serve"]
