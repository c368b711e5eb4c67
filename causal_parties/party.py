"""A party: its diagram, its data, and what it lets others see. Read from TOML or from a dict."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, Self

import msgspec

from causal_parties import dagitty
from causal_parties.coding import MAX_VALUES, Coding
from causal_parties.dataset import Dataset, label_key, plain_label
from causal_parties.diagram import Diagram, Variables
from causal_parties.reading import read_arrays, read_csv
from fusion_core.errors import InputError, located, quote
from fusion_core.scenario.names import Names, check_distinct, check_level, check_name, fold
from fusion_core.scenario.reader import read_toml
from fusion_core.scenario.schema import Name, Table, fold_keys, read_key, read_keys

MAX_SHARED = 200
"""With one neighbour."""


class PartyKeys(msgspec.Struct):
    name: Name
    diagram: str
    data: str | None = None
    weight: str | None = None
    missing: Literal["refuse", "drop"] = "refuse"
    queryable: Name | list[Name] | None = None
    record: str | None = None
    shares: Table = {}
    values: Table = {}
    bins: Table = {}


class BinKeys(msgspec.Struct):
    edges: list[float]
    labels: list[str | int | float | bool] | None = None


@dataclass(frozen=True)
class Party:
    name: str
    diagram: Diagram
    shares: Mapping[str, Variables]
    """For each neighbour, the variables that both hold."""
    visible: Variables
    """What a query may name: the shared variables, and those listed as queryable."""
    coding: Coding
    source: Path | Mapping[str, Any] | None = field(repr=False)
    record: Path | None
    dataset: Dataset | None = field(default=None, repr=False)
    """None until `with_data`, and for a party that has only a diagram."""

    def with_data(self) -> Self:
        if self.source is None:
            return self
        if isinstance(self.source, Path):
            if not os.path.lexists(self.source):
                raise InputError(f"{self.source}: there is no such file; --check needs no data")
            return replace(self, dataset=read_csv(self.source, self.coding))
        with located(f"party {quote(self.name)}: data"):
            return replace(self, dataset=read_arrays(self.source, self.coding))


def read_party(path: Path) -> Party:
    table = read_toml(path)
    with located(path):
        party = resolve_party(table, path.parent)
        record = party.record or path.with_suffix(".sent.jsonl")
        if record.suffix != ".jsonl":
            raise InputError("record must name a file that ends in .jsonl")
        return replace(party, record=record)


def resolve_party(table: Mapping[str, Any], folder: Path = Path()) -> Party:
    """Check a party's keys. Its `data`, a file's name or columns by name, is not yet read."""
    table = fold_keys(table)
    source = table.get("data")
    if hasattr(source, "keys") or isinstance(source, Path):
        del table["data"]
    keys = read_keys(table, PartyKeys)
    name = str(keys.name).strip()
    with located("name"):
        check_level(name)
    with located("diagram"):
        diagram = dagitty.parse(keys.diagram)
    variables = _Variables(diagram)
    shares = _shares(name, keys.shares, variables)
    with located("queryable"):
        listed = variables.among(keys.queryable or [])
    # A party on its own has nobody to hide anything from.
    visible = listed.union(*shares.values())
    if keys.queryable is None and not shares:
        visible = diagram.variables
    return Party(
        name=name,
        diagram=diagram,
        shares=shares,
        visible=visible,
        coding=_coding(keys, variables),
        source=source if keys.data is None else folder / keys.data,
        record=None if keys.record is None else folder / keys.record,
    )


class _Variables:
    """Finds the diagram's spelling of a name."""

    def __init__(self, diagram: Diagram) -> None:
        self.all = list(diagram.parents)
        self._names = Names("diagram's observed variables", self.all)

    def named(self, name: object) -> str:
        return self.all[self._names.index(name)]

    def among(self, names: Name | list[Name]) -> Variables:
        return frozenset(map(self.named, names if isinstance(names, list) else [names]))


def _shares(name: str, table: Table, variables: _Variables) -> dict[str, Variables]:
    shares = {}
    for neighbour, names in sorted(table.items()):
        with located(f"shares: {quote(neighbour)}"):
            if fold(neighbour) == "queryable":
                raise InputError("this key belongs at the top of the file, above [shares]")
            check_level(neighbour)
            if neighbour == name:
                raise InputError("this is the party's own name; name its neighbours")
            try:
                listed = read_key("queryable", names, PartyKeys)
            except InputError:
                raise InputError('expected a list of variables, such as ["speed"]') from None
            shares[neighbour] = variables.among(listed)
            if len(shares[neighbour]) > MAX_SHARED:
                raise InputError(f"neighbours can share at most {MAX_SHARED} variables")
    return shares


def _coding(keys: PartyKeys, variables: _Variables) -> Coding:
    labels: dict[str, Sequence[str]] = {}
    edges: dict[str, Sequence[float]] = {}
    with located("bins and values"):
        check_distinct("entries", [*keys.values, *keys.bins])
    for name, entry in keys.values.items():
        with located(f"values: {quote(name)}"):
            labels[variables.named(name)] = _labels(entry)
    for name, entry in keys.bins.items():
        with located(f"bins: {quote(name)}"):
            variable = variables.named(name)
            edges[variable], labels[variable] = _bins(entry)
    if keys.weight is not None and fold(keys.weight) in map(fold, variables.all):
        raise InputError(f"weight names {quote(keys.weight)}, which is a variable of the diagram")
    return Coding(variables.all, labels, edges, keys.weight, keys.missing == "drop")


def _labels(entry: object) -> list[str]:
    if not isinstance(entry, list | tuple) or not 1 <= len(entry) <= MAX_VALUES:
        raise InputError(f"expected a list of 1 to {MAX_VALUES:,} values")
    labels = [plain_label(str(label).strip()) for label in entry]
    for label in labels:
        check_name(label)
    check_distinct("values", map(label_key, labels))
    return labels


def _bins(entry: object) -> tuple[list[float], list[str]]:
    keys = read_keys(entry if isinstance(entry, dict) else {"edges": entry}, BinKeys)
    if not keys.edges or any(low >= high for low, high in pairwise(keys.edges)):
        raise InputError("give one or more edges, in rising order")
    bounds = ["", *(repr(edge).removesuffix(".0") for edge in keys.edges), ""]
    labels = _labels(keys.labels or [f"{low}..{high}" for low, high in pairwise(bounds)])
    if len(labels) != len(keys.edges) + 1:
        raise InputError(
            f"{len(keys.edges)} edges make {len(keys.edges) + 1} bins, "
            f"but there are {len(labels)} labels"
        )
    return keys.edges, labels
