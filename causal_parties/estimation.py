"""From kernels and one party's rows to tables of numbers.

An estimate uses plain frequencies, with no smoothing, and an empty stratum stays undefined.

A bootstrap replicate draws each stratum of each observed conditional from a Dirichlet
distribution, which is the Bayesian bootstrap of that stratum's rows. If the diagram is right, the
errors of different conditionals are asymptotically uncorrelated, so this needs the counts alone,
costs the same for any number of rows, and holds whether or not parties have the same rows. Each
stratum gains one row, spread evenly over the values, so that three like rows do not pass for
certainty. That row only widens: `intervals` centres the replicates on the estimate again.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from causal_parties.dataset import Dataset
from causal_parties.diagram import Variables
from causal_parties.factors import REPLICATE, Factor, Workspace, divide
from causal_parties.identification import Average, Conditional, Kernel, Marginal, leaves
from fusion_core.arrays import Floats

FEW_ROWS = 10

Frequencies = Callable[[Floats], Floats]
"""From counts (..., values) to probabilities (replicates, ..., values)."""


def plain(counts: Floats) -> Floats:
    return divide(counts, counts.sum(-1, keepdims=True))[None]


def plain_and_wary(counts: Floats) -> Floats:
    """The estimate, and a twin in which a stratum of few rows is undefined too."""
    estimate = plain(counts)
    enough = counts.sum(-1, keepdims=True) >= FEW_ROWS
    return np.concatenate([estimate, np.where(enough, estimate, np.nan)])


def resampled(random: np.random.Generator, replicates: int) -> Frequencies:
    def draw(counts: Floats) -> Floats:
        rows = counts.sum(-1, keepdims=True)
        mean = (counts + 1 / counts.shape[-1]) / (rows + 1)
        # A concentration of n − 1 gives the variance of a frequency in n rows.
        shape = mean * np.maximum(rows - 1, 0.5)
        draws = random.standard_gamma(shape, (replicates, *counts.shape))
        return divide(draws, draws.sum(-1, keepdims=True))

    return draw


def intervals(estimate: Floats, replicates: Floats) -> tuple[Floats, Floats]:
    """The bounds of 95% intervals around `estimate`, from `replicates` along the first axis."""
    low, high = np.quantile(replicates - replicates.mean(0), [0.025, 0.975], axis=0)
    return estimate + np.minimum(low, 0), estimate + np.maximum(high, 0)


class Estimator:
    """Evaluates some kernels, as often as asked, from counts that it takes once."""

    def __init__(self, dataset: Dataset, kernels: Sequence[Kernel]) -> None:
        self._dataset = dataset
        self._kernels = kernels
        self._counts: dict[tuple[str, ...], Floats] = {}
        # Set by the first evaluation, so that replicates average the strata that the estimate does.
        self._weights: dict[Kernel, Factor] = {}
        # All conditionals of one variable come from one table, so that their errors go together.
        self._widest: dict[str, Variables] = {}
        for leaf in leaves(kernels):
            self._widest[leaf.variable] = leaf.scope | self._widest.get(leaf.variable, set())

    def count(self) -> Iterator[None]:
        """Go through the rows, with a pause after each table. Sizes are checked first."""
        tables = [_axes(variable, scope) for variable, scope in self._widest.items()]
        space = Workspace()
        for axes in tables:
            space.reserve(self._dataset.sizes(axes))
        for axes in tables:
            self._counted(axes)
            yield

    def evaluate(self, frequencies: Frequencies, space: Workspace) -> list[Factor]:
        done: dict[Kernel, Factor] = {}

        def value(kernel: Kernel) -> Factor:
            if kernel not in done:
                done[kernel] = compute(kernel)
            return done[kernel]

        def compute(kernel: Kernel) -> Factor:
            if isinstance(kernel, Marginal):
                total = space.sum_product(map(value, kernel.parts), kernel.scope)
                return total.normalised({kernel.variable})
            if isinstance(kernel, Average):
                return average(kernel.kernel, kernel.scope)
            if kernel.scope != (widest := self._widest[kernel.variable]):
                return average(Conditional(kernel.variable, widest), kernel.scope)
            axes = _axes(kernel.variable, kernel.scope)
            space.reserve(self._dataset.sizes(axes))
            return Factor((REPLICATE, *axes), frequencies(self._counted(axes)))

        def average(kernel: Kernel, scope: Variables) -> Factor:
            """Over the strata where the kernel is defined, each weighted by its rows."""
            if kernel not in self._weights:
                axes = _axes(kernel.variable, kernel.scope)
                defined = ~np.isnan(value(kernel).along([REPLICATE, *axes])[0, ..., 0])
                rows = self._counted(axes[:-1])
                # A stratum without weight still serves where no other does.
                self._weights[kernel] = Factor(axes[:-1], defined * rows / rows.sum() + 1e-30)
            total = space.sum_product([value(kernel).filled(0), self._weights[kernel]], scope)
            return total.normalised({kernel.variable})

        return [value(kernel) for kernel in self._kernels]

    def _counted(self, axes: tuple[str, ...]) -> Floats:
        if axes not in self._counts:
            self._counts[axes] = self._dataset.counts(axes)
        return self._counts[axes]


def _axes(variable: str, scope: Variables) -> tuple[str, ...]:
    return (*sorted(scope - {variable}), variable)
