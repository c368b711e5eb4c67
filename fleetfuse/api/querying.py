"""Causal queries across parties."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Unpack

from causal_parties import (
    Answer,
    Asker,
    Effort,
    Party,
    Query,
    Responder,
    answer_in_memory,
    check_links,
    read_party,
    recording,
    resolve_party,
)
from causal_parties.query import Settings
from fleetfuse.api import FilePath, Progress
from fleetfuse.api.places import topics_of
from fusion_core.address import Address, Login
from fusion_core.errors import InputError, located, quote
from fusion_core.link import Link, run_loop, run_service
from fusion_core.topics import DEFAULT_PREFIX

logger = logging.getLogger("fleetfuse")

PartySource = FilePath | Mapping[str, Any]
"""A party's TOML file, or the same keys in a dict, whose `data` may be columns by name."""


def identify(
    parties: PartySource | Iterable[PartySource],
    *,
    outcome: str | Iterable[str],
    do: Settings | None = None,
    given: Settings | None = None,
    versus: Settings | None = None,
    check: bool = False,
    replicates: int = 1000,
    seed: int = 1,
    timeout: float = 10,
    in_process: bool = False,
    on_progress: Progress | None = None,
) -> Answer:
    """Answer P(outcome | do, given) from parties whose files are all here. The first one asks.

    `versus` changes some of `do` to make a second treatment, and the answer then has the contrast.
    With `check`, only the diagrams are used. With no `replicates` there are no intervals. It is
    an error if a party is silent for `timeout` seconds.

    Each party is a process of its own, on the embedded broker. They stay in this process if there
    is only one, if any is a dict, or if `in_process`; the answer is the same.
    """
    query = Query.of(outcome, do, given, versus, check=check)
    effort = Effort(replicates, seed, timeout)
    sources = [parties] if isinstance(parties, str | os.PathLike | Mapping) else list(parties)
    loaded = [_load(source) for source in sources]
    check_links(loaded)
    files = {
        party.name: Path(source)
        for party, source in zip(loaded, sources, strict=True)
        if not isinstance(source, Mapping)
    }
    if in_process or len(loaded) == 1 or len(files) < len(loaded):
        ready = [party if check else party.with_data() for party in loaded]
        return answer_in_memory(ready, query, effort, on_progress)
    from fleetfuse.testbed.parties import answer_in_processes  # the launcher is slow to load

    return answer_in_processes(files, query, effort, on_progress)


def serve_party(
    party: PartySource,
    *,
    broker: str,
    fleet: str | None = None,
    prefix: str = DEFAULT_PREFIX,
    on_ready: Callable[[], None] | None = None,
    **login: Unpack[Login],
) -> None:
    """Take part in other parties' queries until Ctrl-C or SIGTERM, reconnecting as needed.

    The data is read once, at the start. `on_ready` is called whenever the party starts to listen.
    """
    address, topics = Address.of(broker, **login), topics_of(fleet, prefix)
    loaded = _linked(_load(party)).with_data()

    def announce() -> None:
        logger.info("party %s is listening at %s", quote(loaded.name), address)
        if on_ready is not None:
            on_ready()

    async def serve() -> None:
        with recording(loaded) as record:
            responder = Responder(loaded, topics, record=record, on_ready=announce)
            await Link(responder, address).run_lasting()

    run_service(serve())


def ask(
    party: PartySource,
    *,
    broker: str,
    outcome: str | Iterable[str],
    do: Settings | None = None,
    given: Settings | None = None,
    versus: Settings | None = None,
    check: bool = False,
    replicates: int = 1000,
    seed: int = 1,
    timeout: float = 10,
    fleet: str | None = None,
    prefix: str = DEFAULT_PREFIX,
    on_progress: Progress | None = None,
    **login: Unpack[Login],
) -> Answer:
    """Put a query, as `identify` takes it, from one party to those that `serve_party` runs."""
    query = Query.of(outcome, do, given, versus, check=check)
    effort = Effort(replicates, seed, timeout)
    address, topics = Address.of(broker, **login), topics_of(fleet, prefix)
    loaded = _linked(_load(party))
    ready = loaded if check else loaded.with_data()

    async def put() -> Answer:
        with recording(ready) as record:
            asker = Asker(ready, topics, query, effort, record=record, on_progress=on_progress)
            await Link(asker, address).run_once()
        return asker.answer()

    return run_loop(put())


def _load(source: PartySource) -> Party:
    if not isinstance(source, Mapping):
        return read_party(Path(source))
    with located(f"party {quote(source.get('name', ''))}"):
        return resolve_party(source)


def _linked(party: Party) -> Party:
    if not party.shares:
        raise InputError(
            f"party {quote(party.name)} has no neighbour under [shares]; "
            "`fleetfuse identify` answers a party on its own"
        )
    return party
