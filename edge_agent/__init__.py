"""The agent: it turns observations into beliefs, and sends only the beliefs."""

from edge_agent.feed import Feed, Scripted
from edge_agent.impaired import as_linked
from edge_agent.lockstep import LockstepAgent
from edge_agent.realtime import RealTimeAgent
from edge_agent.source import Source, emulated, recorded

__all__ = [
    "Feed",
    "LockstepAgent",
    "RealTimeAgent",
    "Scripted",
    "Source",
    "as_linked",
    "emulated",
    "recorded",
]
