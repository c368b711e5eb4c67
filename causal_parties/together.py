"""Parties whose files are all at hand: checking that they fit, and joining them in one process."""

from collections import deque
from collections.abc import Callable, Sequence

from causal_parties.diagram import reached
from causal_parties.machines import Asker, Responder
from causal_parties.party import Party
from causal_parties.query import Answer, Effort, Query
from fusion_core.errors import InputError, listing, quote
from fusion_core.node import Node, Publication
from fusion_core.scenario.names import check_distinct
from fusion_core.topics import Topics


def check_links(parties: Sequence[Party]) -> None:
    """Find at once what over a broker would show only as silence, or not at all."""
    if not parties:
        raise InputError("a query needs at least one party")
    check_distinct("parties", (party.name for party in parties))
    links = {party.name: set(party.shares) for party in parties}
    for party in parties:
        for neighbour in party.shares:
            shares = f"party {quote(party.name)} shares variables with {quote(neighbour)}"
            if neighbour not in links:
                raise InputError(f"{shares}, which is missing; the parties are {listing(links)}")
            if party.name not in links[neighbour]:
                raise InputError(f"{shares}, which does not list it under [shares]")
    if apart := links.keys() - reached([parties[0].name], links, links.keys()):
        raise InputError(
            f"nothing under [shares] joins {listing(sorted(apart))} to {quote(parties[0].name)}"
        )


def answer_in_memory(
    parties: Sequence[Party],
    query: Query,
    effort: Effort,
    on_progress: Callable[[int, int], None] | None = None,
) -> Answer:
    """The first party asks. No message is lost, so time need not pass."""
    topics = Topics("memory")
    asker = Asker(parties[0], topics, query, effort, on_progress=on_progress)
    machines: list[Node] = [asker, *(Responder(p, topics) for p in parties[1:])]
    readers = {topic: machine for machine in machines for topic in machine.subscriptions}
    mail: deque[Publication] = deque()
    while not asker.finished:
        for machine in machines:
            mail += machine.tick(0.0)
        while mail:
            topic, payload = mail.popleft()
            mail += readers[topic].receive(topic, payload, 0.0)
    return asker.answer()
