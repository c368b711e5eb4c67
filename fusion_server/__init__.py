"""The fusion server: it calls the rounds, pools the beliefs and writes the log."""

from fusion_server.server import FusionServer
from fusion_server.service import serve

__all__ = ["FusionServer", "serve"]
