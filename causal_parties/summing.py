"""The steps that use data. Each party multiplies its factors by its children's tables, sums out
all but the outcomes and the variables shared with its parent, and sends the result up.

The last product is taken by the asker, so the answer itself is in no message.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from causal_parties import agreement
from causal_parties.dataset import Dataset
from causal_parties.estimation import Estimator, plain, plain_and_wary, resampled
from causal_parties.factors import REPLICATE, TREATMENT, Factor, Workspace, cells
from causal_parties.identification import Kernel, leaves
from causal_parties.messages import MAX_NUMBERS, Marginals, Resample, StopError, Table
from causal_parties.opening import Opening
from causal_parties.planning import Plan
from causal_parties.seat import Seat, Steps
from fusion_core.arrays import Floats
from fusion_core.errors import listing, quote

MAX_SHARED_CELLS = 10_000
"""In a table that crosses a link, and in an answer."""
_BATCH_WORK = 2**22  # cells for one request, which bounds its memory and its time
_MAX_BATCH = 1024


@dataclass(frozen=True)
class Estimate:
    total: Factor
    """With the two replicates of `plain_and_wary`."""
    gap: str | None
    batch: int


class Summer:
    """One party's share of the arithmetic. Each step's result is the asker's to use."""

    def __init__(self, seat: Seat, dataset: Dataset, opening: Opening, plan: Plan) -> None:
        self._seat = seat
        self._dataset = dataset
        self._opening = opening
        self._plan = plan
        self._estimator = Estimator(dataset, plan.kernels)
        self._treatments = len(seat.query.treatments)
        # An outcome of another party's gets an axis that no private variable's name can match.
        self._outcomes = {
            name: seat.held.get(name, f"\0outcome {name}")
            for name in seat.query.outcomes
            if name in opening.found
        }

    def compare(self) -> Steps[None]:
        seat, party = self._seat, self._seat.party
        for child, reply in (yield from seat.proceed("compare", Marginals)).items():
            ours = agreement.marginals(self._dataset, party.shares[child])
            agreement.check_marginals(ours, reply.tables, party.name, child)
        yield from seat.reply(Marginals(agreement.marginals(self._dataset, seat.above)))

    def support(self) -> Steps[bool]:
        """Whether the data show that the factors which cancel are above 0 under each treatment.

        A factor that is not identifiable is at least the observed probability of its family. Only
        zeros and ones are sent.
        """
        replies = yield from self._seat.proceed("support", Table)
        estimator, space = Estimator(self._dataset, self._plan.cancelled), Workspace()
        yield from estimator.count()
        factors = estimator.evaluate(plain, space)
        for family in map(sorted, self._plan.unknown):
            space.reserve(self._dataset.sizes(family))
            factors.append(Factor(tuple(family), self._dataset.counts(family)))
        signs = [Factor(f.axes, np.sign(f.filled(0).values)) for f in self._set(factors)]
        total = self._total([*signs, *self._received(replies, 1)], space)
        yield from self._send(Factor(total.axes, np.sign(total.values)), 1)
        return bool(total.values.all())

    def estimate(self) -> Steps[Estimate]:
        replies = yield from self._seat.proceed("estimate", Table)
        space = Workspace()
        yield from self._estimator.count()
        own = self._estimator.evaluate(plain_and_wary, space)
        factors = [*self._set(own), *self._received(replies, 2)]
        total = self._total(factors, space)

        room = min(
            _BATCH_WORK // (space.work * self._treatments),
            MAX_NUMBERS // (cells(total.sizes) * self._treatments),
            _MAX_BATCH,
            *(reply.batch for reply in replies.values()),
        )
        batch = 2 ** int(math.log2(max(room, 1)))  # rounded, to say little of our private tables
        gap = None
        if (blamed := self._first_gap(factors, total)) is not None:
            sources: list[Kernel | Table] = [*self._plan.kernels, *replies.values()]
            source = sources[blamed]
            gap = source.gap if isinstance(source, Table) else self._explain(source)
        yield from self._send(total, 2, gap, batch)
        return Estimate(total, gap, batch)

    def resample(self, request: Resample) -> Steps[Factor]:
        count, space = request.replicates, Workspace()
        replies = yield from self._seat.call_all(lambda _: request, Table)
        random = np.random.default_rng(
            [request.seed, request.first, *self._seat.party.name.encode()]
        )
        own = self._estimator.evaluate(resampled(random, count), space)
        total = self._total([*self._set(own), *self._received(replies, count)], space)
        yield from self._send(total, count)
        return total

    def by_cell(self, total: Factor, count: int) -> Floats:
        """The asker's total as (replicates, treatments, cells), not yet normalised."""
        values = self._spread_out(total, count, self._outcomes.values())
        return values.reshape(count, self._treatments, -1)

    def _set(self, factors: Sequence[Factor]) -> list[Factor]:
        return [factor.fixed(self._opening.settings) for factor in factors]

    def _total(self, factors: Sequence[Factor], space: Workspace) -> Factor:
        keep = self._seat.above.union(self._outcomes.values())
        sizes = {a: size for factor in factors for a, size in factor.sizes.items() if a in keep}
        if cells(sizes) > MAX_SHARED_CELLS:
            names = {axis: name for name, axis in self._outcomes.items()}
            raise StopError(
                "input",
                f"party {quote(self._seat.party.name)} would have to give a table of "
                f"{listing(sorted(names.get(axis, axis) for axis in sizes))}, with more than the "
                f"limit of {MAX_SHARED_CELLS:,} cells; ask about fewer outcomes, or share fewer "
                "variables or values",
            )
        return space.sum_product(factors, keep)

    def _first_gap(self, factors: Sequence[Factor], total: Factor) -> int | None:
        """The first factor whose undefined cells reach the total."""
        if not _estimate_of(total).has_gaps:
            return None
        estimates = [_estimate_of(factor) for factor in factors]
        filled = [factor.filled(1) for factor in estimates]

        def reaches(last: int) -> bool:
            return self._total([*estimates[: last + 1], *filled[last + 1 :]], Workspace()).has_gaps

        return bisect_left(range(len(factors)), True, key=reaches)

    def _explain(self, kernel: Kernel) -> str:
        seat = self._seat
        stratum = frozenset().union(*(leaf.scope - {leaf.variable} for leaf in leaves([kernel])))
        return (
            f"party {quote(seat.party.name)} has no rows for a value, or a combination of values, "
            f"of {seat.describe(stratum)} that the answer "
            "depends on; collect such rows, or merge values into fewer or wider bins"
        )

    def _send(
        self, total: Factor, count: int, gap: str | None = None, batch: int = 1
    ) -> Steps[None]:
        if self._seat.parent is None:
            return
        shared = sorted(self._seat.above.intersection(total.axes))
        outcomes = {n: a for n, a in self._outcomes.items() if a in total.axes and a not in shared}
        values = self._spread_out(total, count, [*shared, *outcomes.values()])
        for axis, variable in enumerate(shared, 2):
            values = values.take(agreement.link_order(self._dataset.labels[variable]), axis)
        numbers = values.ravel().tolist()  # NaN is encoded as null
        yield from self._seat.reply(Table(shared, list(outcomes), numbers, gap, batch))

    def _received(self, replies: Mapping[str, Table], count: int) -> list[Factor]:
        seat, factors = self._seat, []
        for child, table in replies.items():
            seat.shared(table.shared, child)
            seat.require(set(table.outcomes) <= self._outcomes.keys() - seat.held.keys(), child)
            axes = (
                REPLICATE,
                TREATMENT,
                *table.shared,
                *(self._outcomes[n] for n in table.outcomes),
            )
            shape = [
                count,
                self._treatments,
                *self._dataset.sizes(table.shared).values(),
                *(len(self._opening.found[name]) for name in table.outcomes),
            ]
            seat.require(len(set(axes)) == len(axes), child)
            seat.require(math.prod(shape) == len(table.numbers), child)
            values = np.array(table.numbers, float).reshape(shape)
            for axis, variable in enumerate(table.shared, 2):
                order = agreement.link_order(self._dataset.labels[variable])
                values = values.take(np.argsort(order), axis)
            factors.append(Factor(axes, values))
        return factors

    def _spread_out(self, total: Factor, count: int, axes: Iterable[str]) -> Floats:
        values = total.along([REPLICATE, TREATMENT, *axes])
        return np.broadcast_to(values, (count, self._treatments, *values.shape[2:]))


def _estimate_of(factor: Factor) -> Factor:
    if REPLICATE not in factor.axes:
        return factor
    return Factor(factor.axes, factor.values.take([0], factor.axes.index(REPLICATE)))
