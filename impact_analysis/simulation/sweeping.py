"""A simulation at each point of a grid, on local cores or on a Dask cluster.

Every point uses the scenario's seed, so neighbouring points differ by the change and not by luck,
and where a point is computed makes no difference.
"""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion_core.cores import usable_cores
from fusion_core.errors import InputError, RunError
from fusion_core.scenario import Scenario
from impact_analysis.analysis.results import Estimate
from impact_analysis.simulation.blocks import round_entries
from impact_analysis.simulation.grid import Value
from impact_analysis.simulation.monte_carlo import simulate
from impact_analysis.simulation.ordered import in_order

Sweep = dict[str, NDArray[Any]]
"""The columns of a table with a row for each point, protocol and wrong hypothesis."""

Point = tuple[dict[str, Value], Sequence[Scenario]]
"""The values that were varied, and the scenario under each protocol."""

Rows = list[dict[str, object]]

_CONNECT_SECONDS = 10
_WORTH_PROCESSES = 10**8  # about a second's work, half of which they would take to start


def sweep(
    points: Callable[[], Iterator[Point]],
    trials: int,
    *,
    workers: int | None,
    scheduler: str | None,
    on_progress: Callable[[int, int], None] | None,
) -> Sweep:
    """`points` is gone through twice, so a mistake at the last is found before any is computed."""
    costs = [sum(_cost(each, trials) for each in scenarios) for _, scenarios in points()]
    processes, rows = min(workers or usable_cores(), len(costs)), []
    with ExitStack() as stack:
        if scheduler is None and (processes == 1 or sum(costs) < _WORTH_PROCESSES):
            results: Iterator[Rows] = (rows_of(point, trials, workers) for point in points())
        else:
            pool = stack.enter_context(_local(processes) if scheduler is None else _dask(scheduler))
            results = in_order(pool, partial(rows_of, trials=trials), points(), ahead=1000)
        for done, more in enumerate(results, start=1):
            rows += more
            if on_progress is not None:
                on_progress(done, len(costs))
    return {column: _column([row[column] for row in rows]) for column in rows[0]}


def _column(values: list[object]) -> NDArray[Any]:
    """A value that is a list, such as a whole belief, stays one cell."""
    if any(isinstance(value, list) for value in values):
        return np.fromiter(values, object)
    return np.array(values)


def _cost(scenario: Scenario, trials: int) -> int:
    """Roughly, in log-ratios drawn and pooled. A round costs as much as 2,000 of them by itself."""
    return scenario.rounds * (2000 + trials * round_entries(scenario))


def rows_of(point: Point, trials: int, threads: int | None = 1) -> Rows:
    values, scenarios = point
    rows = []
    results = simulate(scenarios, trials, workers=threads)
    for scenario, result in zip(scenarios, results, strict=True):
        for wrong in dict.fromkeys([*result.log_ratio, *result.growth]):
            row: dict[str, object] = {**values, "protocol": scenario.protocol, "hypothesis": wrong}
            for name, estimate in (
                ("log_ratio", result.log_ratio.get(wrong, Estimate())),
                ("growth", result.growth.get(wrong, Estimate())),
                ("impact", result.impact),
            ):
                row[name] = estimate.measured
                row |= {
                    f"{name}_{end}": getattr(estimate, end) for end in ("low", "high", "theory")
                }
            rows.append(row | {"accuracy": result.accuracy, "settled": result.settled})
    return rows


@contextmanager
def _local(workers: int) -> Iterator[Executor]:
    # Unlike the standard library's, loky's processes do not run the user's script again.
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        workers, initializer=_as_worker, initargs=[os.getpid()], env={"OPENBLAS_NUM_THREADS": "1"}
    )
    try:
        yield pool
    except BrokenExecutor:
        raise RunError(
            "a worker process of the sweep died; is the machine out of memory?"
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


def _as_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _dask(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
        from distributed.comm.addressing import resolve_address
    except ImportError:
        raise InputError(
            "--scheduler needs Dask: install fleetfuse with its extra, '.[dask]'"
        ) from None
    try:
        resolve_address(address)  # a client that fails on a malformed one is slow to go away
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise InputError(f"the scheduler's address must be like tcp://host:8786: {error}") from None
    except OSError:
        raise RunError(f"no Dask scheduler answered at {address}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
            client.run(lambda: __import__("impact_analysis") and None)
        except TimeoutError:
            raise RunError(f"the Dask scheduler at {address} has no workers") from None
        except ImportError:
            raise RunError(f"the Dask workers at {address} need fleetfuse installed") from None
        yield client.get_executor(pure=False)
