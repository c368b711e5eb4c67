"""paho's client, without the HTTP stack that it imports for nothing.

paho uses urllib.request only to find a proxy for PySocks. Where that is not installed, a stand-in
during the import saves an agent 2 MiB, which keeps it under its budget of 45.
"""

import sys
from importlib.util import find_spec
from types import ModuleType

_UNUSED = "urllib.request"

if _stands_in := _UNUSED not in sys.modules and find_spec("socks") is None:
    sys.modules[_UNUSED] = ModuleType(_UNUSED)
try:
    from paho.mqtt.client import MQTT_LOG_ERR, Client, MQTTMessage
finally:
    if _stands_in:
        del sys.modules[_UNUSED]

__all__ = ["MQTT_LOG_ERR", "Client", "MQTTMessage"]
