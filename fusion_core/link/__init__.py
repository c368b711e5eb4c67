"""The MQTT link, which joins a node to a broker.

Everything travels at QoS 0 in a clean session, with no retained message and no will, so any
MQTT 3.1.1 broker serves.
"""

from fusion_core.link.driver import Link
from fusion_core.link.loop import beside, run_loop, run_service

__all__ = ["Link", "beside", "run_loop", "run_service"]
