"""The agent: it turns observations into beliefs, and sends only the beliefs."""

from edge_agent.agent import EdgeAgent
from edge_agent.service import serve
from edge_agent.source import Source, emulated, recorded

__all__ = ["EdgeAgent", "Source", "emulated", "recorded", "serve"]
