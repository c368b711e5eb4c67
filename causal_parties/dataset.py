"""One party's rows, with each variable's values numbered."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion_core.arrays import Floats
from fusion_core.scenario.names import fold

Codes = NDArray[np.unsignedinteger[Any]]


def is_number(label: str) -> bool:
    return bool(
        re.fullmatch(r"\s*[-+]?[0-9]{1,25}([.,][0-9]{1,25})?([eE][-+][0-9]{1,2})?\s*", label)
    )


def plain_label(label: str) -> str:
    """A label, with a number in its plainest form: "0,50" is "0.5", and "007" is "7"."""
    if not is_number(label):
        return label
    digits = f"{Decimal(label.replace(',', '.')):f}"
    return digits.rstrip("0").removesuffix(".") if "." in digits else digits


def label_key(label: str) -> str:
    """Equal for two spellings of one value: "On" and "on", or 1 and 1.0."""
    return fold(plain_label(label))


@dataclass(frozen=True)
class Dataset:
    labels: Mapping[str, Sequence[str]]
    codes: Mapping[str, Codes]
    """For each variable, each row's index among its labels."""
    weights: Floats | None
    rows: int

    def sizes(self, variables: Sequence[str]) -> dict[str, int]:
        return {variable: len(self.labels[variable]) for variable in variables}

    def counts(self, variables: Sequence[str]) -> Floats:
        """The contingency table, with an axis for each variable."""
        sizes = self.sizes(variables)
        cells = math.prod(sizes.values())
        cell: Codes = np.zeros(self.rows, np.uint16 if cells < 2**16 else np.uint32)
        for variable, size in sizes.items():
            cell *= size
            cell += self.codes[variable]
        counts = np.bincount(cell, self.weights, cells)
        return counts.astype(float).reshape(list(sizes.values()))
