"""The embedded MQTT broker, and the certificates and settings that secure a Mosquitto."""

from broker.embedded import serve

__all__ = ["serve"]
