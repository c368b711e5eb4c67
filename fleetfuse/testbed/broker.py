"""The child that is the embedded broker. It reports its port."""

from broker import serve
from fleetfuse.testbed.jobs import BrokerJob, JobFile, report


async def work(file: JobFile) -> None:
    await serve(file.job(BrokerJob).secret, report)
