"""The child that is one party. It reports 0 once it listens, or as the asker its replicates."""

import logging
import os
from pathlib import Path

import msgspec

from causal_parties import Asker, Effort, Query, Responder, read_party, recording
from fleetfuse.testbed.jobs import JobFile, report
from fusion_core.address import Address
from fusion_core.errors import InputError
from fusion_core.link import Link
from fusion_core.topics import Topics

# What a party leaves for the launcher, in a folder of its own.
ANSWER, FAULT, NOTICES = "answer", "fault", "notices"


class PartyJob(msgspec.Struct, frozen=True):
    file: bytes
    folder: bytes
    address: Address
    topics: Topics
    query: Query | None
    """For the asker alone."""
    effort: Effort
    with_data: bool


async def work(file: JobFile) -> None:
    job = file.job(PartyJob)
    folder = Path(os.fsdecode(job.folder))
    notices = logging.FileHandler(folder / NOTICES, encoding="utf-8", errors="replace")
    logging.getLogger("fleetfuse").addHandler(notices)
    try:
        await _take_part(job, folder)
    except InputError as error:
        (folder / FAULT).write_bytes(str(error).encode(errors="replace"))
        raise


async def _take_part(job: PartyJob, folder: Path) -> None:
    party = read_party(Path(os.fsdecode(job.file)))
    if job.with_data:
        party = party.with_data()
    with recording(party) as record:
        if job.query is None:
            responder = Responder(party, job.topics, record=record, on_ready=lambda: report(0))
            await Link(responder, job.address).run_once()
            return
        asker = Asker(
            party,
            job.topics,
            job.query,
            job.effort,
            record=record,
            on_progress=lambda done, _: report(done),
        )
        await Link(asker, job.address).run_once()
    (folder / ANSWER).write_bytes(msgspec.msgpack.encode(asker.answer()))
