"""The MQTT topics of one fleet. An uplink's topic is its sender's identity."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Topics:
    fleet: str

    @property
    def round(self) -> str:
        """From the server to every agent."""
        return f"fleetfuse/{self.fleet}/round"

    @property
    def all_up(self) -> str:
        """The filter that matches every agent's `up` topic."""
        return self.up("+")

    def up(self, agent: str) -> str:
        """From one agent to the server."""
        return f"fleetfuse/{self.fleet}/up/{agent}"

    def down(self, agent: str) -> str:
        """From the server to one agent."""
        return f"fleetfuse/{self.fleet}/down/{agent}"

    @staticmethod
    def agent_of(topic: str) -> str:
        """The agent that an `up` or `down` topic belongs to."""
        return topic.rpartition("/")[2]
