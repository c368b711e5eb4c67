"""Work spread over an executor, with the results in order and only a few in flight."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def in_order(
    executor: Executor, work: Callable[[Job], Result], jobs: Iterable[Job], *, ahead: int
) -> Iterator[Result]:
    """What is left pending is the executor's to end: loky fails on a job that we cancelled."""
    pending: deque[Future[Result]] = deque()
    for job in jobs:
        pending.append(executor.submit(work, job))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
