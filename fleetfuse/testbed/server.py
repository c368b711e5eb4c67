"""The child that is the fusion server. It reports the number of rounds logged."""

import os
from pathlib import Path

import numpy as np

import fusion_server
from fleetfuse.testbed.jobs import JobFile, ServerJob, report


async def work(file: JobFile) -> None:
    job = file.job(ServerJob)
    labels = file.values(0, job.scenario.rounds).astype(np.int64) if job.labelled else None
    fusion = fusion_server.Fusion(job.scenario, labels)
    folder = Path(os.fsdecode(job.folder))
    await fusion_server.serve(fusion, job.topics, job.address, folder, job.origin, report)
