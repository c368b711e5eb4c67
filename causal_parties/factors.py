"""Tables with named axes, and their sum-product by variable elimination.

NaN marks a cell that the data leave undefined. It spreads through sums and products, except that
zero times undefined is zero: what cannot happen needs no estimate.
"""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from heapq import heapify, heappop, heappush

import numpy as np

from fusion_core.arrays import Floats

MAX_CELLS = 2**22
"""In one table, for one replicate."""
MAX_WORK = 2**27
"""Cells in all the tables that one party makes for one replicate."""
_MAX_AXES = 60  # NumPy's own limit is 64, and a variable with one value adds no cells

# No variable's name holds a control character.
REPLICATE = "\0replicate"
TREATMENT = "\0treatment"


class TooLargeError(Exception):
    """Carries the axes of the table at which a limit was passed."""


@dataclass(frozen=True)
class Factor:
    axes: tuple[str, ...]
    values: Floats

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.axes, self.values.shape, strict=True))

    def along(self, axes: Sequence[str]) -> Floats:
        """The values, ready to broadcast over `axes`, which include our own."""
        sizes = self.sizes
        order = [self.axes.index(axis) for axis in axes if axis in sizes]
        return self.values.transpose(order).reshape([sizes.get(axis, 1) for axis in axes])

    def summed(self, axes: Set[str]) -> "Factor":
        positions = tuple(n for n, axis in enumerate(self.axes) if axis in axes)
        return Factor(tuple(a for a in self.axes if a not in axes), self.values.sum(positions))

    def normalised(self, axes: Set[str]) -> "Factor":
        return Factor(self.axes, divide(self.values, self.summed(axes).along(self.axes)))

    def fixed(self, settings: Mapping[str, Sequence[int]]) -> "Factor":
        """Replace the axes of set variables by one axis. Each has a value for each treatment."""
        chosen = [axis for axis in self.axes if axis in settings]
        if not chosen:
            return self
        rest = [axis for axis in self.axes if axis not in settings]
        picks = tuple(np.array(settings[axis]) for axis in chosen)
        return Factor((TREATMENT, *rest), self.along([*chosen, *rest])[picks])

    def filled(self, value: float) -> "Factor":
        return Factor(self.axes, np.nan_to_num(self.values, nan=value))

    @property
    def has_gaps(self) -> bool:
        return bool(np.isnan(self.values).any())


def divide(above: Floats, below: Floats) -> Floats:
    """0 / 0 is undefined."""
    with np.errstate(invalid="ignore"):
        return above / below


def cells(sizes: Mapping[str, int]) -> int:
    """For one replicate of one treatment."""
    return math.prod(size for axis, size in sizes.items() if axis not in (REPLICATE, TREATMENT))


class Workspace:
    """Does the arithmetic of one pass, counts its cells, and refuses before it passes a limit."""

    def __init__(self) -> None:
        self.work = 0

    def reserve(self, sizes: Mapping[str, int]) -> None:
        self.work += cells(sizes)
        if cells(sizes) > MAX_CELLS or len(sizes) > _MAX_AXES or self.work > MAX_WORK:
            raise TooLargeError(*sizes)

    def product(self, factors: Sequence[Factor]) -> Factor:
        sizes = {axis: size for factor in factors for axis, size in factor.sizes.items()}
        self.reserve(sizes)
        axes = tuple(sizes)
        arrays = [factor.along(axes) for factor in factors]
        values = np.asarray(math.prod(arrays, start=np.ones(())))
        if np.isnan(values).any():
            for array in arrays:
                values = np.where(array == 0, 0.0, values)
        return Factor(axes, values)

    def sum_product(self, factors: Iterable[Factor], keep: Set[str]) -> Factor:
        """Sum the product down to `keep`, always taking the variable with the smallest table."""
        live = dict(enumerate(factors))
        sizes: dict[str, int] = {}
        holders: dict[str, set[int]] = {}
        for number, factor in live.items():
            sizes |= factor.sizes
            for axis in set(factor.axes) - {REPLICATE, TREATMENT, *keep}:
                holders.setdefault(axis, set()).add(number)

        def cost(variable: str) -> int:
            return cells({a: sizes[a] for number in holders[variable] for a in live[number].axes})

        costs = {variable: cost(variable) for variable in holders}
        queue = [(size, variable) for variable, size in costs.items()]
        heapify(queue)
        while queue:
            size, variable = heappop(queue)
            if variable not in holders or costs[variable] != size:
                continue
            numbers = sorted(holders.pop(variable))
            merged = self.product([live.pop(number) for number in numbers]).summed({variable})
            live[numbers[0]] = merged
            for axis in filter(holders.__contains__, merged.axes):
                holders[axis] = holders[axis].difference(numbers) | {numbers[0]}
                costs[axis] = cost(axis)
                heappush(queue, (costs[axis], axis))
        return self.product(list(live.values()))
