"""Writing kernels out for a person to read. A sum, or "for any", reaches to the closing bracket."""

from collections.abc import Iterable, Mapping, Sequence

from causal_parties.diagram import Variables
from causal_parties.identification import Average, Conditional, Kernel, scope_of
from fusion_core.errors import quote

_MAX_TERMS = 1_000  # nested ratios can double the length at each level


class _TooLongError(Exception):
    pass


def formula(kernels: Sequence[Kernel], outcomes: Variables, fixed: Variables, ratio: bool) -> str:
    """The product of the kernels, summed down to the outcomes; if `ratio`, scaled to sum to 1."""
    writer = _Writer()
    names = {v: _plain(v) for v in outcomes | fixed}
    summed = scope_of(kernels) - outcomes - fixed
    try:
        if ratio:
            return writer.ratio(kernels, summed, outcomes, names)
        return writer.total(kernels, summed, names)
    except _TooLongError:
        return f"(more than {_MAX_TERMS:,} terms)"


def _plain(name: str) -> str:
    return name if name.replace(".", "_").isidentifier() else quote(name)


def _bind(variables: Iterable[str], names: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """Names for the variables of a sum, with a prime on those that are already in use."""
    fresh = {v: names[v] + "'" if v in names else _plain(v) for v in sorted(variables)}
    return ", ".join(fresh.values()), {**names, **fresh}


def _needed(kernels: Sequence[Kernel], summed: Variables) -> tuple[list[Kernel], Variables]:
    """Less each kernel that sums to 1 because no other depends on its variable."""
    kept = list(kernels)
    while idle := summed & {k.variable for k in kept} - {
        v for k in kept for v in k.scope if v != k.variable
    }:
        kept = [kernel for kernel in kept if kernel.variable not in idle]
    return kept, summed & scope_of(kept)


class _Writer:
    def __init__(self) -> None:
        self._terms = 0

    def total(self, kernels: Sequence[Kernel], summed: Variables, names: Mapping[str, str]) -> str:
        bound, names = _bind(summed, names)
        terms = " ".join(
            ("{}" if isinstance(kernel, Conditional) or len(kernels) == 1 else "[{}]").format(
                self._kernel(kernel, names)
            )
            for kernel in kernels
        )
        return f"Σ_{{{bound}}} {terms}" if summed else terms

    def ratio(
        self, parts: Sequence[Kernel], summed: Variables, over: Variables, names: Mapping[str, str]
    ) -> str:
        above = self.total(parts, summed, names)
        below, also_summed = _needed(parts, summed | over)
        return f"[{above}] / [{self.total(below, also_summed, names)}]" if below else above

    def _kernel(self, kernel: Kernel, names: Mapping[str, str]) -> str:
        self._terms += 1
        if self._terms > _MAX_TERMS:
            raise _TooLongError
        if isinstance(kernel, Conditional):
            given = ", ".join(names[v] for v in sorted(kernel.scope - {kernel.variable}))
            return f"P({names[kernel.variable]}{given and ' | '}{given})"
        if isinstance(kernel, Average):
            bound, names = _bind(kernel.kernel.scope - kernel.scope, names)
            return f"for any {bound}: {self._kernel(kernel.kernel, names)}"
        summed = scope_of(kernel.parts) - kernel.scope
        return self.ratio(kernel.parts, summed, frozenset([kernel.variable]), names)
