"""A scenario once it is checked: groups expanded, names turned into indices, defaults filled in.

Every run log stores this form, so a field may be added, with a default, but never renamed.
"""

from functools import cached_property

import msgspec
import numpy as np

from fusion_core.arrays import Floats, Ints
from fusion_core.errors import InputError, quote
from fusion_core.faults import Fault
from fusion_core.models import Generative, Model
from fusion_core.rules import UNKNOWN, Pin, PoolingRule, Protocol


class Outage(msgspec.Struct, frozen=True):
    """In seconds since the agent started."""

    start: float
    seconds: float
    every: float | None = None

    def covers(self, time: float) -> bool:
        since = time - self.start
        return since >= 0 and (since % self.every if self.every else since) < self.seconds


class Impairment(msgspec.Struct, frozen=True):
    """What an emulated link does to each message, in each direction."""

    loss: float
    delay: tuple[float, float]
    """The least and the most seconds."""
    outages: tuple[Outage, ...]


class Agent(msgspec.Struct, frozen=True):
    name: str
    weight: float
    """Normalised: the fleet's weights sum to 1."""
    participation: float
    model: Model | None = None
    columns: tuple[str, ...] = ()
    """Where a recording holds the agent's observations."""
    informativeness: tuple[tuple[float, ...], ...] | None = None
    """The mean evidence in recorded data for each true state (row) against each hypothesis."""
    availability: float = 1.0
    """The share of recorded rows that hold an observation."""
    link: Impairment | None = None
    faults: tuple[Fault, ...] = ()


class Change(msgspec.Struct, frozen=True):
    """The truth from one round on."""

    round: int
    state: int


class Intervention(msgspec.Struct, frozen=True):
    """A pin, and the rounds in which it holds, both ends included."""

    pin: Pin
    first_round: int
    last_round: int


class Phase(msgspec.Struct, frozen=True):
    """A stretch of rounds in which the truth and the pins stay the same."""

    rounds: range
    state: int
    pins: tuple[Pin, ...]


class Scenario(msgspec.Struct, frozen=True, dict=True):
    hypotheses: tuple[str, ...]
    agents: tuple[Agent, ...]
    protocol: Protocol
    rounds: int
    seed: int
    forgetting: float
    truth: tuple[Change, ...] = ()
    interventions: tuple[Intervention, ...] = ()
    fleet: str | None = None
    label: str | None = None
    """The column of a recording that holds the truth."""
    training_rows: tuple[int, ...] | None = None
    """For each hypothesis, the number of rows behind the agents' stated informativeness."""
    total_weight: float = 1.0
    """The sum of the weights as they were written."""
    pooling: PoolingRule = "geometric"
    guard: bool | None = None
    """None if the scenario leaves it open. That is off, unless a command turns it on."""

    @cached_property
    def weights(self) -> Floats:
        return np.array([agent.weight for agent in self.agents])

    @cached_property
    def _schedule(self) -> tuple[Ints, Ints]:
        rounds = np.array([change.round for change in self.truth], np.int64)
        return rounds, np.array([UNKNOWN, *(change.state for change in self.truth)])

    def participation(self, agent: Agent) -> float:
        """The chance that the agent speaks in a round, under this scenario's protocol."""
        return 1.0 if self.protocol == "synchronous" else agent.participation

    def check_runnable(self, *, emulated: bool) -> None:
        for agent in self.agents:
            if agent.model is None:
                raise InputError(f"agent {quote(agent.name)} has no model, and a run needs one")
            if emulated and not isinstance(agent.model, Generative):
                raise InputError(
                    f"agent {quote(agent.name)} reads a classifier's scores, which cannot be "
                    "emulated; use `run` with --data"
                )
        if emulated and not self.truth:
            raise InputError("there is no truth to emulate; set truth, or use `run` with --data")

    def unused(self, *, emulated: bool, real_time: bool = False) -> list[str]:
        """What the scenario says that a run will pass over, for the user to hear of."""
        notices = []
        if emulated and any(a.informativeness or a.availability < 1 for a in self.agents):
            notices.append(
                "informativeness and availability describe recordings; an emulation and its "
                "theory follow the models alone"
            )
        if not real_time and any(agent.link for agent in self.agents):
            notices.append("an agent's link is emulated only in real-time rounds; see --period")
        if any(intervention.first_round > self.rounds for intervention in self.interventions):
            notices.append(f"an intervention starts after the last round, {self.rounds:,}")
        if any(f.first_round > self.rounds for agent in self.agents for f in agent.faults):
            notices.append(f"a fault starts after the last round, {self.rounds:,}")
        return notices

    def states(self, rounds: range) -> Ints:
        """The truth in each of these rounds, or UNKNOWN."""
        changes, states = self._schedule
        return states[changes.searchsorted(np.arange(rounds.start, rounds.stop), side="right")]

    def phases(self) -> list[Phase]:
        """All the rounds, cut wherever the truth or the pins may change."""
        cuts = {1, *(change.round for change in self.truth)}
        for intervention in self.interventions:
            cuts |= {intervention.first_round, intervention.last_round + 1}
        starts = sorted(cut for cut in cuts if cut <= self.rounds)
        return [
            Phase(
                range(start, stop),
                int(self.states(range(start, start + 1))[0]),
                tuple(i.pin for i in self.interventions if i.first_round <= start <= i.last_round),
            )
            for start, stop in zip(starts, [*starts[1:], self.rounds + 1], strict=True)
        ]
