"""The fusion server: it calls the rounds, pools the beliefs and writes the log."""

from fusion_server.fusion import Fusion
from fusion_server.lockstep import LockstepServer
from fusion_server.service import serve

__all__ = ["Fusion", "LockstepServer", "serve"]
