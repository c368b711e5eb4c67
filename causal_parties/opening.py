"""The first step of a query: agree with the neighbours, find the query's variables and any cycle.

Each party adds to its own arrows what its children report, and tells its parent which shared
variables lead to which. Any cycle across parties then shows in one party's merged arrows.
"""

import logging
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from causal_parties import agreement
from causal_parties.dataset import Dataset, plain_label
from causal_parties.diagram import reached
from causal_parties.messages import Open, Opened, StopError
from causal_parties.seat import Seat, Steps
from fusion_core.errors import InputError, listing, quote
from fusion_core.scenario.names import Names, fold

logger = logging.getLogger("fleetfuse")


@dataclass(frozen=True)
class Opening:
    causes: dict[str, set[str]]
    """Each variable's parents, and the shared variables that lead to it through our children."""
    found: dict[str, list[str]]
    """The query's variables that are held here or beyond, with each outcome's values."""
    lacking: list[str]
    settings: dict[str, list[int]]
    """For each treated or given variable held here, its value's index under each treatment."""


def open_query(seat: Seat) -> Steps[Opening]:
    party, query = seat.party, seat.query
    dataset = None if query.check else party.dataset
    _refuse_unlisted(seat)
    if seat.parent is not None:
        ours = agreement.terms(party, seat.parent, dataset)
        agreement.check_terms(ours, seat.requested(Open).terms, party.name, seat.parent)
    settings = {} if dataset is None else _settings(seat, dataset)
    replies = yield from seat.call_all(
        lambda child: Open(query, seat.timeout, agreement.terms(party, child, dataset)), Opened
    )

    causes = {variable: set(parents) for variable, parents in party.diagram.parents.items()}
    found = {
        name: list(dataset.labels[own]) if dataset and own in seat.outcomes else []
        for name, own in seat.held.items()
    }
    lacking = [party.name] if dataset is None else []
    for child, reply in replies.items():
        seat.shared((variable for pair in reply.reaches for variable in pair), child)
        seat.require(reply.offers.keys() <= set(query.variables), child)
        for cause, effect in reply.reaches:
            causes[effect].add(cause)
        if twice := sorted(reply.offers.keys() & found):
            raise StopError(
                "input",
                f"{quote(twice[0])} names variables of two parties, but {quote(party.name)} and "
                f"{quote(child)} do not share it; rename one, or share it all the way between them",
            )
        found |= reply.offers
        lacking += reply.lacking
    _refuse_cycle(seat, causes)

    reaches = [
        (cause, effect)
        for effect in sorted(seat.above)
        for cause in sorted(reached([effect], causes, causes.keys()) & seat.above - {effect})
    ]
    offers = {n: labels for n, labels in found.items() if seat.held.get(n) not in seat.above}
    yield from seat.reply(Opened(reaches, offers, lacking))
    return Opening(causes, found, lacking, settings)


def _refuse_unlisted(seat: Seat) -> None:
    """To others, a variable that is not queryable does not exist, so a guess tells nothing."""
    private = {fold(variable) for variable in seat.party.diagram.variables - seat.party.visible}
    if unlisted := [name for name in seat.query.variables if fold(name) in private]:
        reason = f"party {quote(seat.party.name)} does not list {listing(unlisted)} as queryable"
        if seat.parent is None:
            raise StopError("input", f"{reason}; add it to queryable in the party's file")
        logger.info("%s: %s", seat.query, reason)


def _settings(seat: Seat, dataset: Dataset) -> dict[str, list[int]]:
    settings = {}
    for name, values in seat.query.settings.items():
        if name in seat.held and all(values):
            labels = Names(f"values of {quote(name)}", dataset.labels[seat.held[name]])
            try:
                settings[seat.held[name]] = [labels.index(plain_label(value)) for value in values]
            except InputError as error:
                raise StopError("input", str(error)) from None
    return settings


def _refuse_cycle(seat: Seat, causes: dict[str, set[str]]) -> None:
    try:
        TopologicalSorter(causes).prepare()
    except CycleError as error:
        raise StopError(
            "input",
            f"the diagrams of {quote(seat.party.name)} and its neighbours together have a cycle "
            f"through {seat.describe(set(error.args[1]))}; remove or turn one of its arrows",
        ) from None
