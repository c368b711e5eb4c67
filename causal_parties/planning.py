"""The steps that decide, from the diagrams alone, which factors each party contributes.

1. Marks spread over the links to find the ancestors of the outcomes and the evidence, and those
   among them that matter once the treatment is set. A path can cross a link many times.
2. A causal order comes down the tree. Sorting locally would be unsound, since a path through a
   neighbour can order two variables that look unrelated here.
3. Claims go up and down, to give each c-component with its parents to exactly one party.
4. With evidence, marks spread from the outcomes through the factors. The rest cancel.
5. Each party identifies its own factors.
"""

from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import pairwise

from causal_parties.diagram import Variables, reached
from causal_parties.identification import Hedge, Kernel, identify
from causal_parties.messages import Claims, Mark, Marks, Order, Proceed, StopError
from causal_parties.seat import DONE, Seat, Steps
from fusion_core.errors import listing, quote


@dataclass(frozen=True)
class Plan:
    kernels: list[Kernel]
    """Our share of the product that gives the answer."""
    cancelled: list[Kernel]
    """Those that only bear on whether the evidence can occur."""
    unknown: list[Variables]
    """The families of factors that cancel and are not identifiable."""


def plan(seat: Seat, causes: Mapping[str, Set[str]]) -> Steps[Plan]:
    diagram = seat.party.diagram
    asked = seat.outcomes | seat.given
    everything = diagram.variables
    ancestors = yield from _spread(
        seat, "ancestor", asked, lambda marked: diagram.ancestors(marked, everything)
    )
    needed = yield from _spread(
        seat, "needed", asked, lambda marked: diagram.ancestors(marked, everything - seat.treated)
    )
    rank = _rank(seat, causes, ancestors)
    owned = yield from _own(seat, ancestors, rank)

    targets = {part: whole for whole in owned for part in diagram.components(whole & needed)}
    scopes = {target: diagram.family(target) - seat.treated - seat.given for target in targets}
    linked = needed
    if seat.query.given:
        overlaps: dict[str, set[str]] = {}
        for scope in scopes.values():
            for one, other in pairwise(scope):
                overlaps.setdefault(one, set()).add(other)
                overlaps.setdefault(other, set()).add(one)
        linked = yield from _spread(
            seat, "linked", seat.outcomes, lambda marked: reached(marked, overlaps, needed)
        )

    yield from seat.proceed("identify", Proceed)
    result = Plan([], [], [])
    for target, whole in targets.items():
        found = identify(target, whole, diagram, rank)
        matters = bool(scopes[target] & linked)
        if not isinstance(found, Hedge):
            (result.kernels if matters else result.cancelled).extend(found)
        elif matters:
            raise _not_identifiable(seat, found)
        else:
            result.unknown.append(diagram.family(target))
    result.kernels.sort(key=lambda kernel: rank[kernel.variable])
    yield from seat.reply(DONE)
    return result


def _spread(
    seat: Seat, mark: Mark, starts: Variables, extend: Callable[[Variables], Variables]
) -> Steps[Variables]:
    """Extend marks here and beyond until nothing changes, as often as the parent brings more."""
    marked = starts
    told: dict[str, Variables] = {}
    while True:
        if seat.parent is not None:
            marked |= seat.shared(seat.requested(Marks).variables, seat.parent)
        while True:
            marked = extend(marked)
            news = {child: marked & seat.party.shares[child] for child in seat.children}
            news = {child: found for child, found in news.items() if found != told.get(child)}
            if not news:
                break
            requests = {child: Marks(mark, sorted(found)) for child, found in news.items()}
            for child, reply in (yield from seat.call(requests, Marks)).items():
                told[child] = news[child] | seat.shared(reply.variables, child)
                marked |= told[child]
        yield from seat.reply(Marks(mark, sorted(marked & seat.above)))
        if not (isinstance(seat.request, Marks) and seat.request.mark == mark):
            return marked


def _rank(seat: Seat, causes: Mapping[str, Set[str]], ancestors: Variables) -> dict[str, int]:
    """Each ancestor's place in a causal order that keeps to the parent's."""
    sorter = TopologicalSorter({v: sorted(causes[v]) for v in sorted(ancestors)})
    if seat.parent is not None:
        order = seat.requested(Order).variables
        seat.require(sorted(order) == sorted(ancestors & seat.above), seat.parent)
        for earlier, later in pairwise(order):
            sorter.add(later, earlier)
    return {variable: place for place, variable in enumerate(sorter.static_order())}


def _own(seat: Seat, ancestors: Variables, rank: Mapping[str, int]) -> Steps[list[Variables]]:
    """The c-components whose factors are ours to give."""
    party = seat.party
    families = {c: party.diagram.family(c) for c in party.diagram.components(ancestors)}

    def claims(neighbour: str) -> Variables:
        shared = party.shares[neighbour]
        elsewhere = _union(found for who, found in heard.items() if who != neighbour)
        beyond = (c for c, family in families.items() if not family <= shared or c & elsewhere)
        return _union(beyond) & shared

    replies = yield from seat.call_all(
        lambda child: Order(sorted(party.shares[child] & ancestors, key=rank.__getitem__)), Claims
    )
    heard = {child: seat.shared(reply.variables, child) for child, reply in replies.items()}
    if seat.parent is not None:
        yield from seat.reply(Claims(sorted(claims(seat.parent))))
        heard[seat.parent] = seat.shared(seat.requested(Claims).variables, seat.parent)
    for child in seat.children:
        if contested := claims(child) & heard[child]:
            raise _unsupported_split(party.name, child, contested)
    yield from seat.call_all(lambda child: Claims(sorted(claims(child))), Proceed)
    yield from seat.reply(DONE)
    taken = _union(heard.values())
    return [c for c, family in families.items() if not c & taken and not family <= seat.above]


def _union(sets: Iterable[Variables]) -> Variables:
    return frozenset().union(*sets)


def _unsupported_split(we: str, child: str, contested: Variables) -> StopError:
    verb, its = ("has", "its") if len(contested) == 1 else ("have", "their")
    return StopError(
        "unsupported-split",
        f"{listing(sorted(contested))} {verb} causes on both sides of the link between {quote(we)} "
        f"and {quote(child)} that the other side does not see, so nobody can measure how they act "
        f"together; one side must share {its} causes (the direct ones, and any variable tied in by "
        "<-> with its own direct causes)",
    )


def _not_identifiable(seat: Seat, hedge: Hedge) -> StopError:
    return StopError(
        "not-identifiable",
        f"at party {quote(seat.party.name)}, the effect of "
        f"{seat.describe(hedge.outer & seat.treated)} on {seat.describe(hedge.inner)} is mixed "
        "with that of hidden common causes, and no amount of such data can part the two; measure a "
        "common cause or an unconfounded mediator and add it to the diagram, or run an experiment",
    )
