"""From a diagram to an expression in observed conditionals, after Tian and Pearl (2002).

The *c-factor* Q[C] is the distribution of C when all else is set by intervention. It is kept as a
product of *kernels*, one for each member v: Q[C up to v] / Q[C before v]. A kernel sums to 1 over
its variable, so one that is summed over and that no other depends on simply drops out. This keeps
both the tables and the printed formula small.
"""

from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass

from causal_parties.diagram import Diagram, Variables, reached


@dataclass(frozen=True)
class Conditional:
    """P(variable | the rest of the scope), as observed."""

    variable: str
    scope: Variables


@dataclass(frozen=True, eq=False)
class Marginal:
    """The product of `parts`, summed over all that is outside the scope, and scaled to sum to 1."""

    variable: str
    scope: Variables
    parts: tuple["Kernel", ...]


@dataclass(frozen=True, eq=False)
class Average:
    """A kernel that depends on more than this scope only through sampling noise."""

    variable: str
    scope: Variables
    kernel: "Kernel"


Kernel = Conditional | Marginal | Average


@dataclass(frozen=True)
class Hedge:
    """Proof that Q[inner] is not identifiable: `outer` is confounded with it and also causes it."""

    inner: Variables
    outer: Variables


def identify(
    target: Variables, component: Variables, diagram: Diagram, rank: Mapping[str, int]
) -> list[Kernel] | Hedge:
    """Q[target], from the observed distribution of the c-component that holds it.

    `rank` gives each variable's place in a causal order of the diagram of all parties.
    """

    def in_order(variables: Iterable[str]) -> list[str]:
        return sorted(variables, key=rank.__getitem__)

    def up_to(variable: str, members: Set[str]) -> Variables:
        return frozenset(v for v in members if rank[v] <= rank[variable])

    def context(variable: str, members: Set[str]) -> Variables:
        return diagram.family(diagram.component(variable, up_to(variable, members)))

    # What comes after the target's last member is no ancestor of it, and is summed out first.
    members = up_to(in_order(target)[-1], component)
    kernels: dict[str, Kernel] = {v: Conditional(v, context(v, members)) for v in in_order(members)}
    while members != target:
        ancestors = diagram.ancestors(target, members)
        narrower = diagram.component(min(target), ancestors)
        if narrower == members:
            return Hedge(target, members - target)
        kernels = {
            v: _within(context(v, narrower), _given(v, up_to(v, ancestors), kernels))
            for v in in_order(narrower)
        }
        members = narrower
    return list(kernels.values())


def _given(variable: str, kept: Variables, kernels: Mapping[str, Kernel]) -> Kernel:
    """The kernel of a variable once all but `kept` are summed out of the product."""
    needed = reached(kept, {v: kernel.scope for v, kernel in kernels.items()}, kernels.keys())
    summed = needed - kept
    # Kernels that no chain of summed variables ties to this one cancel in the ratio.
    ties: dict[str, set[str]] = {v: set() for v in needed}
    for v in needed:
        for other in kernels[v].scope & summed:
            ties[v].add(other)
            ties[other].add(v)
    tied = reached([variable], ties, needed)
    if tied == {variable}:
        return kernels[variable]
    parts = tuple(kernel for v, kernel in kernels.items() if v in tied)
    return Marginal(variable, scope_of(parts) - summed, parts)


def _within(scope: Variables, kernel: Kernel) -> Kernel:
    """Rid a kernel of the variables that in truth it does not depend on."""
    if kernel.scope <= scope:
        return kernel
    if isinstance(kernel, Conditional):
        return Conditional(kernel.variable, kernel.scope & scope)
    return Average(kernel.variable, kernel.scope & scope, kernel)


def scope_of(kernels: Iterable[Kernel]) -> Variables:
    return frozenset().union(*(kernel.scope for kernel in kernels))


def leaves(kernels: Iterable[Kernel]) -> Iterator[Conditional]:
    """The observed conditionals that the kernels are made of, each once."""
    pending, seen = list(kernels), set()
    while pending:
        if (kernel := pending.pop()) not in seen:
            seen.add(kernel)
            if isinstance(kernel, Conditional):
                yield kernel
            else:
                pending += kernel.parts if isinstance(kernel, Marginal) else [kernel.kernel]
