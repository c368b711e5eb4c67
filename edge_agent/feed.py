"""What a real-time agent draws its evidence from."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from edge_agent.source import Source
from fusion_core.arrays import Floats, Ints
from fusion_core.draws import BLOCK
from fusion_core.errors import RunError, listing
from fusion_core.messages import Welcome
from fusion_core.scenario import Scenario
from fusion_core.scenario.names import fold


class Feed:
    recalls = False
    """Whether `recall` knows every round."""

    @property
    def exhausted(self) -> bool:
        """Whether no more evidence will ever come."""
        return False

    def join(self, welcome: Welcome) -> None:
        """From now on, give evidence in the order of the welcome's hypotheses."""
        raise NotImplementedError

    def observe(self, number: int) -> Floats | None:
        """The evidence for this round, or None if there is none yet."""
        raise NotImplementedError

    def recall(self, rounds: range) -> Iterable[tuple[int, Floats]]:
        """What was observed in rounds whose calls were missed, if that is known."""
        return ()

    def speaks(self, number: int) -> bool:
        raise NotImplementedError


class Scripted(Feed):
    """An emulation or a recording, in which each round has its own observation."""

    recalls = True

    def __init__(self, scenario: Scenario, make: Callable[[Scenario], Source]) -> None:
        self._scenario, self._make = scenario, make

    def join(self, welcome: Welcome) -> None:
        own, fleet = self._scenario.hypotheses, welcome.hypotheses
        self._order = None if own == fleet else order_of(own, fleet)
        self._source = self._make(replace(self._scenario, protocol=welcome.protocol))
        self._stagger = welcome.life
        self._prepare(welcome.round)

    def observe(self, number: int) -> Floats:
        evidence = self._source.evidence(number)
        return evidence if self._order is None else evidence[self._order]

    def recall(self, rounds: range) -> Iterable[tuple[int, Floats]]:
        return ((number, self.observe(number)) for number in rounds)

    def speaks(self, number: int) -> bool:
        # Each agent at a time of its own, or a process of many would miss a deadline every block.
        if (number + self._stagger) % BLOCK == 0:
            self._prepare(number + BLOCK)
        return number <= self._scenario.rounds and self._source.speaks(number)

    def _prepare(self, number: int) -> None:
        """Have the source load the block of this round."""
        self._source.speaks(min(number, self._scenario.rounds))


def order_of(own: Sequence[str], fleet: Sequence[str]) -> Ints:
    """Where each of the fleet's hypotheses stands among our own. They are matched by name."""
    places = {fold(name): place for place, name in enumerate(own)}
    if len(own) != len(fleet) or places.keys() != set(map(fold, fleet)):
        raise RunError(
            f"the fleet's hypotheses are {listing(fleet)}, "
            f"but this agent's model is for {listing(own)}"
        )
    return np.array([places[fold(name)] for name in fleet])
