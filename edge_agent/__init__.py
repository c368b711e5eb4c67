"""The agent: it turns observations into beliefs, and sends only the beliefs."""

from edge_agent.lockstep import LockstepAgent
from edge_agent.source import Source, emulated, recorded

__all__ = ["LockstepAgent", "Source", "emulated", "recorded"]
