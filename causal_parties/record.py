"""A party's record of all that it sent: one line of JSON a message, written before it leaves."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

import msgspec

from causal_parties.machines import Recorder
from causal_parties.party import Party
from fusion_core.errors import InputError, RunError, quote
from fusion_core.node import Publication


@contextmanager
def recording(party: Party) -> Iterator[Recorder]:
    """Append to the party's record, which `party` and `ask` of one owner may do at once."""
    if party.record is None:
        raise InputError(
            f"party {quote(party.name)} needs a `record`: a file for all that it sends"
        )

    def record(publication: Publication) -> None:
        entry = {
            "time": datetime.now(UTC),
            "topic": publication.topic,
            "message": msgspec.Raw(publication.payload),
        }
        line = msgspec.json.encode(entry) + b"\n"
        try:
            while line:
                line = line[file.write(line) :]
        except OSError as error:
            raise RunError(f"{party.record}: cannot write the record: {error.strerror}") from None

    with ExitStack() as stack:
        try:
            file = stack.enter_context(party.record.open("ab", buffering=0))
        except OSError as error:
            raise InputError(
                f"{party.record}: cannot open the record of what is sent: {error.strerror}; "
                "choose another place with `record` in the party's file"
            ) from None
        yield record
