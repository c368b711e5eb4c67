"""Reading a party's columns from a CSV, or taking them from memory."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causal_parties.coding import MAX_VALUES, Coding, encode
from causal_parties.dataset import Dataset
from fusion_core.errors import InputError, quote, suggest
from fusion_core.spans import Span
from fusion_core.tables import Columns, Text, open_table, read_columns


def read_csv(path: Path, coding: Coding) -> Dataset:
    with open_table(path, coding.columns) as table:
        columns = read_columns(table, Span(), numbers=coding.numeric, texts=coding.discrete)
        return encode(columns, coding, path)


def read_arrays(columns: Mapping[str, Any], coding: Coding) -> Dataset:
    """`columns` maps each name to a sequence, as a dict or a data frame does."""
    arrays = {}
    for name in coding.columns:
        if name not in columns:
            raise InputError(
                f"there is no column {quote(name)}; {suggest(name, map(str, columns))}"
            )
        arrays[name] = np.asarray(columns[name])
    first = next(iter(arrays.values()))
    if first.ndim != 1 or not first.size or any(a.shape != first.shape for a in arrays.values()):
        raise InputError("the columns must be flat, not empty, and equally long")
    numbers = {}
    for name in coding.numeric:
        try:
            numbers[name] = arrays[name].astype(float)
        except (TypeError, ValueError):
            raise InputError(f"column {quote(name)} must hold numbers") from None
    texts = {name: _as_text(arrays[name]) for name in coding.discrete}
    return encode(Columns(np.arange(1, len(first) + 1), numbers, texts), coding, "data")


def _as_text(array: NDArray[Any]) -> Text:
    if array.dtype.kind in "iu" and array.min() >= 0 and array.max() < MAX_VALUES:
        return Text([str(n) for n in range(int(array.max()) + 1)], array.astype(np.uint16))
    if array.dtype == object:
        array = np.array(["" if cell is None else str(cell) for cell in array])
    found, indices = np.unique(array, return_inverse=True)
    return Text([str(value) for value in found], indices)
