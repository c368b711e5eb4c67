"""One query, with the embedded broker and each party as a process that reads its own files."""

import logging
import os
import tempfile
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

import msgspec

from causal_parties import Answer, Effort, Query
from fleetfuse.api import Progress
from fleetfuse.testbed.children import Child, Children
from fleetfuse.testbed.launcher import start_broker
from fleetfuse.testbed.party import ANSWER, FAULT, NOTICES, PartyJob
from fusion_core.errors import InputError, RunError, quote
from fusion_core.topics import DEFAULT_FLEET, Topics

logger = logging.getLogger("fleetfuse")


def answer_in_processes(
    files: Mapping[str, Path], query: Query, effort: Effort, on_progress: Progress | None
) -> Answer:
    """`files` has each party's file by its name. The first party asks."""
    with tempfile.TemporaryDirectory() as scratch, Children() as children:
        address = start_broker(children)
        folders = {name: Path(scratch, str(number)) for number, name in enumerate(files)}
        asker, *others = files

        def start(name: str) -> Child:
            folders[name].mkdir()
            job = PartyJob(
                os.fsencode(files[name]),
                os.fsencode(folders[name]),
                address,
                Topics(DEFAULT_FLEET),
                query if name == asker else None,
                effort,
                with_data=not query.check,
            )
            return children.start("party", f"party {quote(name)}", job)

        try:
            responders = [start(name) for name in others]
            # However long they take to read their data, that is not silence.
            list(islice(children.reports(responders[0]), len(responders)))
            for done in children.reports(start(asker)):
                if on_progress is not None:
                    on_progress(done, effort.replicates)
        except RunError:
            if faults := _left(Path(scratch), FAULT):
                raise InputError(faults[0]) from None
            raise
        finally:
            for notice in _left(Path(scratch), NOTICES):
                logger.warning("%s", notice)
        return msgspec.msgpack.decode((folders[asker] / ANSWER).read_bytes(), type=Answer)


def _left(scratch: Path, name: str) -> list[str]:
    files = sorted(scratch.glob(f"*/{name}"))
    return [line for file in files for line in file.read_text(encoding="utf-8").splitlines()]
