"""A semi-Markovian diagram: arrows for causes, and bidirected edges for hidden common causes."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Self

Variables = frozenset[str]
Edge = tuple[str, str]


@dataclass(frozen=True)
class Diagram:
    parents: Mapping[str, Variables]
    """Every variable is a key."""
    spouses: Mapping[str, Variables]
    """The variables with which each has a hidden common cause."""

    @classmethod
    def of(
        cls, variables: Iterable[str], arrows: Iterable[Edge], confounded: Iterable[Edge]
    ) -> Self:
        parents: dict[str, set[str]] = {variable: set() for variable in sorted(variables)}
        spouses: dict[str, set[str]] = {variable: set() for variable in parents}
        for cause, effect in arrows:
            parents[effect].add(cause)
        for one, other in confounded:
            spouses[one].add(other)
            spouses[other].add(one)
        return cls(
            {variable: frozenset(found) for variable, found in parents.items()},
            {variable: frozenset(found) for variable, found in spouses.items()},
        )

    @property
    def variables(self) -> Variables:
        return frozenset(self.parents)

    def arrows(self, within: Set[str]) -> list[Edge]:
        return sorted((cause, v) for v in within for cause in self.parents[v] if cause in within)

    def confounded(self, within: Set[str]) -> list[Edge]:
        return sorted((v, w) for v in within for w in self.spouses[v] if w in within and v < w)

    def family(self, members: Set[str]) -> Variables:
        """The members and their parents."""
        return frozenset(members).union(*(self.parents[member] for member in members))

    def ancestors(self, starts: Iterable[str], within: Set[str]) -> Variables:
        """The starts, and whatever leads to one along arrows that stay `within`."""
        return reached(starts, self.parents, within)

    def component(self, variable: str, within: Set[str]) -> Variables:
        """The variable's c-component: what bidirected edges that stay `within` join it to."""
        return reached([variable], self.spouses, within)

    def components(self, within: Set[str]) -> list[Variables]:
        found: list[Variables] = []
        placed: set[str] = set()
        for variable in sorted(within):
            if variable not in placed:
                found.append(self.component(variable, within))
                placed |= found[-1]
        return found


def reached(starts: Iterable[str], steps: Mapping[str, Set[str]], within: Set[str]) -> Variables:
    """The starts, and all that any number of steps lead to without leaving `within`."""
    found = set(starts)
    pending = list(found)
    while pending:
        fresh = [v for v in steps.get(pending.pop(), ()) if v in within and v not in found]
        found.update(fresh)
        pending += fresh
    return frozenset(found)
