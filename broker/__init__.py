"""The embedded MQTT broker, and the certificates and settings that secure a Mosquitto."""
