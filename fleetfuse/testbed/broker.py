"""The child that is the embedded broker. It reports its port."""

import gc

from broker.embedded import serve
from fleetfuse.testbed.jobs import BrokerJob, JobFile, report


async def work(file: JobFile) -> None:
    gc.set_threshold(50_000)  # each client is hundreds of objects, which are slow to search
    await serve(file.job(BrokerJob).secret, report)
