"""What two neighbours check before they compute: the same variables, edges, values and people."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from causal_parties.dataset import Dataset, label_key
from causal_parties.diagram import Variables
from causal_parties.messages import MAX_NUMBERS, Counts, StopError, Terms
from causal_parties.party import Party
from causal_parties.seat import violation
from fusion_core.arrays import Floats
from fusion_core.errors import listing, quote

MAX_DISTANCE = 0.05
SIGNIFICANCE = 0.001
"""For all the tests of one link together."""
_LEAST_EXPECTED = 5  # rows in a cell, for the chi-squared approximation


def terms(party: Party, neighbour: str, dataset: Dataset | None) -> Terms:
    shared = party.shares[neighbour]
    variables = sorted(shared)
    values = None
    if dataset is not None:
        values = {v: sorted(dataset.labels[v], key=label_key) for v in variables}
    edges = {v: list(party.coding.edges[v]) for v in variables if v in party.coding.edges}
    diagram = party.diagram
    return Terms(variables, diagram.arrows(shared), diagram.confounded(shared), values, edges)


def check_terms(ours: Terms, theirs: Terms, we: str, they: str) -> None:
    for subject, mend, own, other in _comparisons(ours, theirs):
        sides = [(we, set(own) - set(other)), (they, set(other) - set(own))]
        if found := [f"only {quote(who)} has {listing(sorted(x), 5)}" for who, x in sides if x]:
            raise StopError(
                "input",
                f"the parties {quote(they)} and {quote(we)} disagree on {subject}: "
                f"{' and '.join(found)}; {mend}",
            )


def _comparisons(
    ours: Terms, theirs: Terms
) -> Iterator[tuple[str, str, Sequence[str], Sequence[str]]]:
    def edges(terms: Terms) -> list[str]:
        return [*map(" -> ".join, terms.arrows), *map(" <-> ".join, terms.confounded)]

    mend = "list the same under [shares], spelt alike in both diagrams"
    yield "what they share", mend, ours.variables, theirs.variables
    mend = "draw the same in both diagrams"
    yield "the edges between shared variables", mend, edges(ours), edges(theirs)
    for v in ours.variables:
        if v in ours.edges and v in theirs.edges:
            own, other = ([str(edge) for edge in terms.edges[v]] for terms in (ours, theirs))
            yield f"the bins of {quote(v)}", "give the same edges under [bins]", own, other
        if ours.values is not None and theirs.values is not None:
            mend = "spell them alike, and list a value that one side never saw under its [values]"
            own, other = ([*map(label_key, x.get(v, []))] for x in (ours.values, theirs.values))
            yield f"the values of {quote(v)}", mend, own, other


def link_order(labels: Sequence[str]) -> list[int]:
    """Our values' indices in the order of a link's tables, on which both ends agree."""
    return sorted(range(len(labels)), key=lambda index: label_key(labels[index]))


def marginals(dataset: Dataset, shared: Variables) -> list[Counts]:
    """Counts of each shared variable, then of all together or else of each pair, as they fit."""
    names = sorted(shared)
    groups: list[Sequence[str]] = []
    room = MAX_NUMBERS // 5
    for size in (1, len(names), 2):
        more = [group for group in combinations(names, size) if group and group not in groups]
        needed = sum(math.prod(dataset.sizes(group).values()) for group in more)
        if size == 1 or needed <= room:
            groups += more
            if 1 < size == len(names):
                break
    tables = []
    for group in groups:
        orders = np.ix_(*(link_order(dataset.labels[v]) for v in group))
        tables.append(Counts(list(group), dataset.counts(group)[orders].ravel().tolist()))
    return tables


def check_marginals(ours: list[Counts], theirs: list[Counts], we: str, they: str) -> None:
    """Refuse a difference that is both large and beyond chance."""
    shapes = [[(t.variables, len(t.counts)) for t in tables] for tables in (ours, theirs)]
    if shapes[0] != shapes[1] or not all(any(table.counts) for table in theirs):
        raise violation(we, they)
    for own, other in zip(ours, theirs, strict=True):
        counts = np.array([own.counts, other.counts])
        shares = counts / counts.sum(1, keepdims=True)
        distance = np.abs(shares[0] - shares[1]).sum() / 2
        if distance > MAX_DISTANCE and _p_value(counts) < SIGNIFICANCE / len(ours):
            raise StopError(
                "input",
                f"the parties {quote(we)} and {quote(they)} do not sample one population: their "
                f"distributions of {listing(own.variables)} differ by {distance:.2f} in total "
                f"variation, which is above {MAX_DISTANCE} and beyond chance; check that both "
                "cover the same cases and measure them alike",
            )


def _p_value(counts: Floats) -> float:
    """Pearson's test that two rows of counts have one distribution. Rare cells are pooled."""
    from scipy.special import chdtrc  # slow to load, and seldom needed

    shares = counts.sum(1, keepdims=True) / counts.sum()
    rare = counts.sum(0) * shares.min() < _LEAST_EXPECTED
    counts = np.column_stack([counts[:, ~rare], counts[:, rare].sum(1)])
    counts = counts[:, counts.any(0)]
    if counts.shape[1] < 2:
        return 1.0
    expected = shares * counts.sum(0)
    return float(chdtrc(counts.shape[1] - 1, ((counts - expected) ** 2 / expected).sum()))
