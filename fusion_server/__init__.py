"""The fusion server: it calls the rounds, pools the beliefs and writes the log."""

from fusion_server.fusion import Fusion
from fusion_server.lockstep import LockstepServer
from fusion_server.realtime import RealTimeServer
from fusion_server.service import Run, serve_lockstep, serve_real_time

__all__ = ["Fusion", "LockstepServer", "RealTimeServer", "Run", "serve_lockstep", "serve_real_time"]
