"""Monte Carlo: one scenario, or a grid of them."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from fleetfuse import scenarios
from fleetfuse.api import FilePath, Progress, several
from fleetfuse.api.variants import variants
from fusion_core.errors import InputError, located
from fusion_core.files import check_writable, create_text
from fusion_core.rules import Idle, PoolingRule, Protocol
from fusion_core.scenario.names import fold
from fusion_core.scenario.reader import resolve
from impact_analysis.export import write_table
from impact_analysis.simulation import Participation, Pooling, Simulation, monte_carlo, sweeping
from impact_analysis.simulation.grid import Grid, Value

logger = logging.getLogger("fleetfuse")


def simulate(
    scenario: scenarios.ScenarioSource,
    *,
    protocols: Iterable[Protocol] = (),
    idle: Idle | None = None,
    trials: int = 1000,
    rounds: int | None = None,
    seed: int | None = None,
    pooling: PoolingRule | Pooling | None = None,
    guard: bool | None = None,
    participation: Participation | None = None,
    workers: int | None = None,
    on_progress: Progress | None = None,
) -> dict[Protocol, Simulation]:
    """Many runs of a scenario, under the given protocols or all three, on shared random draws.

    `pooling` and `guard` replace the scenario's. `pooling` may also be a function, and so may the
    agents' `participation`; see `Pooling` and `Participation`. Those are called from `workers`
    threads, each with its own trials, so they should keep no state.
    """
    if participation is not None and not callable(participation):
        raise InputError("participation must be a function; a number belongs in the scenario")
    rule, function = (None, pooling) if callable(pooling) else (pooling, None)
    loaded = scenarios.load(scenario, rounds=rounds, seed=seed, pooling=rule, guard=guard)
    trials, workers = monte_carlo.checked_counts(trials, workers)
    with located(scenarios.title(scenario)):
        monte_carlo.check_simulation(loaded)
    for notice in loaded.unused(emulated=True):
        logger.warning(notice)
    each = variants(loaded, protocols, idle)
    results = monte_carlo.simulate(
        each,
        trials,
        pooling=function,
        participation=participation,
        workers=workers,
        on_progress=on_progress,
    )
    return {one.protocol: result for one, result in zip(each, results, strict=True)}


def sweep(
    scenario: scenarios.ScenarioSource,
    vary: Mapping[str, Value | Iterable[Value]],
    *,
    protocols: Iterable[Protocol] = (),
    idle: Idle | None = None,
    trials: int = 1000,
    rounds: int | None = None,
    seed: int | None = None,
    pooling: PoolingRule | None = None,
    guard: bool | None = None,
    out: FilePath | None = None,
    force: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    on_progress: Progress | None = None,
) -> sweeping.Sweep:
    """Simulate every combination of some values, and give the columns of a tidy table.

    `vary` maps a path such as "agents.bus.participation" to its values, or to "FIRST:LAST:COUNT".
    The points run in `workers` local processes, or on the Dask cluster at `scheduler`. With `out`,
    the table is also written as a CSV. The other arguments are `simulate`'s.
    """
    if out is not None:
        check_writable(Path(out), force=force)
    trials, workers = monte_carlo.checked_counts(trials, workers)
    grid, chosen = Grid(scenarios.read(scenario), vary), several(protocols)
    varied = set(map(fold, vary))
    if idle is not None and any(path.endswith(".idle") for path in varied):
        raise InputError("--idle would override the idle that is varied; give one or the other")
    given = {"rounds": rounds, "seed": seed, "pooling": pooling, "guard": guard}
    overrides = {key: value for key, value in given.items() if key not in varied}
    notices: set[str] = set()

    def points() -> Iterator[sweeping.Point]:
        with located(scenarios.title(scenario)):
            for values, table in grid.points():
                with located(", ".join(f"{path}={value}" for path, value in values.items())):
                    loaded = resolve(table, **overrides)
                    monte_carlo.check_simulation(loaded)
                for notice in loaded.unused(emulated=True):
                    if notice not in notices:
                        notices.add(notice)
                        logger.warning(notice)
                own = [loaded.protocol] if "protocol" in varied else chosen
                yield values, variants(loaded, own, idle)

    table = sweeping.sweep(
        points, trials, workers=workers, scheduler=scheduler, on_progress=on_progress
    )
    if out is not None:
        with create_text(Path(out), force=force) as file:
            write_table({name: column.tolist() for name, column in table.items()}, file)
    return table
