"""The child that is the fusion server. It reports the number of rounds logged."""

import os
from pathlib import Path

import numpy as np

import fusion_server
from fleetfuse.testbed.jobs import JobFile, ServerJob, report

_PATIENCE_SECONDS = 20.0  # many processes start slowly on few cores


async def work(file: JobFile) -> None:
    job = file.job(ServerJob)
    labels = file.values(0, job.scenario.rounds).astype(np.int64) if job.labelled else None
    folder = Path(os.fsdecode(job.folder))
    run = fusion_server.Run(
        job.scenario, job.origin, job.topics, job.address, folder, labels, report
    )
    if job.period is None:
        await fusion_server.serve_lockstep(run)
    else:
        await fusion_server.serve_real_time(
            run,
            period=job.period,
            last_round=job.scenario.rounds,
            patience=_PATIENCE_SECONDS,
            lasting=False,
        )
