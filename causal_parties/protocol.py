"""A whole query, as the asker goes through it and as every other party does."""

from collections.abc import Callable
from itertools import product

import numpy as np
from msgspec.structs import replace

from causal_parties.estimation import FEW_ROWS, intervals
from causal_parties.factors import divide
from causal_parties.formula import formula
from causal_parties.messages import Resample, StopError
from causal_parties.opening import Opening, open_query
from causal_parties.planning import plan
from causal_parties.query import Answer, Difference, Probability, spelt
from causal_parties.seat import Seat, Steps, violation
from causal_parties.summing import Summer
from fusion_core.arrays import Floats
from fusion_core.errors import listing, quote, suggest

_MAX_KEPT = 2**25  # numbers in all the replicates of an answer


def serving(seat: Seat) -> Steps[None]:
    """The asker ends the query wherever it has its answer, so this never returns."""
    opening = yield from open_query(seat)
    planned = yield from plan(seat, opening.causes)
    dataset = seat.party.dataset
    if dataset is None or seat.query.check:
        raise violation(seat.party.name, seat.parent)
    summer = Summer(seat, dataset, opening, planned)
    yield from summer.compare()
    if seat.query.given:
        yield from summer.support()
    estimate = yield from summer.estimate()
    while True:
        request = seat.requested(Resample)
        seat.require(request.replicates <= estimate.batch, seat.parent)
        yield from summer.resample(request)


def asking(
    seat: Seat, replicates: int, seed: int, on_progress: Callable[[int, int], None] | None
) -> Steps[Answer]:
    query, dataset = seat.query, seat.party.dataset
    opening = yield from open_query(seat)
    _check_found(seat, opening)
    planned = yield from plan(seat, opening.causes)
    answer = Answer(query=str(query), status="identified")
    if len(query.treatments) == 2:
        answer = replace(answer, versus_query=query.written(1))
    if not seat.children:
        fixed = seat.treated | seat.given
        written = formula(planned.kernels, seat.outcomes, fixed, ratio=bool(query.given))
        answer = replace(answer, formula=written)
    if dataset is None or opening.lacking:
        cause = "" if query.check else f", since there is no data at {listing(opening.lacking)}"
        return replace(answer, notes=[f"Only the diagrams were checked{cause}."])

    summer = Summer(seat, dataset, opening, planned)
    yield from summer.compare()
    possible = (yield from summer.support()) if query.given else True
    estimate = yield from summer.estimate()
    estimates = summer.by_cell(estimate.total, 2)
    if reason := _shortfall(seat, estimates[0].sum(1), estimate.gap, possible):
        return replace(answer, status="insufficient-data", reason=reason)
    if replicates * estimates[0].size > _MAX_KEPT:
        most = _MAX_KEPT // estimates[0].size
        raise StopError("input", f"an answer of this size allows at most {most:,} replicates")
    batches = [estimates[:0]]
    for first in range(0, replicates, estimate.batch):
        count = min(estimate.batch, replicates - first)
        total = yield from summer.resample(Resample(seed, first, count))
        batches.append(summer.by_cell(total, count))
        if on_progress is not None:
            on_progress(first + count, replicates)
    cells = product(*(opening.found[name] for name in query.outcomes))
    values = [dict(zip(query.outcomes, cell, strict=True)) for cell in cells]
    return _with_numbers(answer, values, estimates, np.concatenate(batches))


def _check_found(seat: Seat, opening: Opening) -> None:
    if unknown := [name for name in seat.query.variables if name not in opening.found]:
        mend = "check the spelling, or have its owner list it as queryable"
        if not seat.children:
            mend = suggest(unknown[0], sorted(seat.party.diagram.variables))
        raise StopError("input", f"no party lets a query name {quote(unknown[0])}; {mend}")
    for name, values in seat.query.settings.items():
        if not all(values) and not opening.lacking:
            mend = f"write {name}=VALUE, or pass --check to check the diagrams alone"
            raise StopError("input", f"{quote(name)} needs a value; {mend}")


def _shortfall(seat: Seat, totals: Floats, gap: str | None, possible: bool) -> str | None:
    """Why the data give no answer, from the sum of the estimate under each treatment."""
    if not possible or (totals == 0).any():
        under = " under the treatment" if seat.query.treatments[0] else ""
        return (
            f"the data never show that {spelt(seat.query.given)} can occur{under}; "
            "give other evidence, or collect rows that have it"
        )
    if np.isnan(totals).any():
        return gap or "a party has no rows for a case that the answer depends on"
    return None


def _with_numbers(
    answer: Answer, values: list[dict[str, str]], estimates: Floats, draws: Floats
) -> Answer:
    def normalised(tables: Floats) -> Floats:
        """(..., treatments, cells), with the difference of two treatments as a third."""
        shares = divide(tables, tables.sum(-1, keepdims=True))
        return np.concatenate([shares, shares[:, :-1] - shares[:, 1:]], axis=1)

    (estimate, wary), draws = normalised(estimates), normalised(draws)
    notes = []
    if np.isnan(wary).any():
        notes.append(
            f"The answer rests in part on a combination of values with fewer than {FEW_ROWS} "
            "rows, so it is rough, and so are its intervals. Weights count as rows."
        )
    defined = ~np.isnan(draws).any(axis=(1, 2))
    if not defined.all():
        notes.append(f"{(~defined).sum():,} of {len(draws):,} replicates were undefined.")
    low = high = np.full(estimate.shape, None)
    if constant := [name for name in values[0] if len({cell[name] for cell in values}) == 1]:
        notes.append(
            f"The data hold only one value of {listing(constant)}, so there are no intervals; "
            "list the others under [values]."
        )
    elif defined.any():
        least = np.array([0, 0, -1])[: len(estimate), None]
        low, high = (np.clip(bound, least, 1) for bound in intervals(estimate, draws[defined]))
    rows = [
        list(zip(values, *(column[n].tolist() for column in (estimate, low, high)), strict=True))
        for n in range(len(estimate))
    ]
    first, second, difference = [*rows, [], []][:3]
    return replace(
        answer,
        distribution=[Probability(*row) for row in first],
        versus=[Probability(*row) for row in second],
        contrast=[Difference(*row) for row in difference],
        notes=notes,
    )
