"""Working out from a foreign table's header which column holds whose value for which hypothesis.

A value column is named by a hypothesis, with a stem in front or not: `crowded`, `p_crowded`,
`car-1.crowded`. A stem with the word "prior" in it marks the prior that a posterior built on.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from fusion_core.errors import InputError, listing, quote
from fusion_core.scenario.names import fold, natural_key
from fusion_core.tables import Table
from fusion_core.tables.numbers import EMPTY

_MARKS = "._:/ "
_PRIOR = re.compile(r"(?:^|[._:/ ])prior(?=$|[._:/ ])", re.IGNORECASE)
_TRAILING_PRIOR = re.compile(r"(.+)[._:/ ]prior$", re.IGNORECASE)
_POSTERIOR = re.compile(r"(?:^|[._:/ ])posterior(?=$|[._:/ ])", re.IGNORECASE)


@dataclass(frozen=True)
class Group:
    """One stem's columns, in the order of the hypotheses."""

    stem: str
    values: list[str]
    priors: list[str] | None


def guess_hypotheses(table: Table, candidates: list[str], *, wide: bool, logs: bool) -> list[str]:
    names = [n for n in candidates if not _PRIOR.search(n) and _plausible(table, n, logs=logs)]
    if wide:
        mark = next((mark for mark in _MARKS if sum(mark in name for name in names) > 1), ".")
        parts = [name.rpartition(mark) for name in names if mark in name]
        sizes = Counter(stem for stem, _, _ in parts)
        found = list({fold(end): end for stem, _, end in parts if sizes[stem] > 1}.values())
    else:
        stems = [re.findall(r".*?[._:/ ]", name.casefold()) for name in names]
        shared = takewhile(lambda words: len(set(words)) == 1, zip(*stems, strict=False))
        length = sum(len(words[0]) for words in shared)
        found = [name[length:] for name in names]
    if len(found) < 2:
        raise InputError(
            f"found no probabilities of hypotheses among {listing(table.names)}. There must be an "
            "agent column and one for each hypothesis, or else columns such as car-1.crowded; "
            "--agent and --hypotheses can name them"
        )
    return sorted(found, key=natural_key)


def group_columns(candidates: list[str], hypotheses: Sequence[str]) -> list[Group]:
    longest_first = sorted(hypotheses, key=len, reverse=True)
    by_stem: dict[str, dict[str, str]] = defaultdict(dict)
    for name in candidates:
        in_order = _TRAILING_PRIOR.sub(r"prior.\1", name)
        for hypothesis in longest_first:
            ending = rf"(.*?)(?:^|[._:/ ]+){re.escape(hypothesis)}"
            if match := re.fullmatch(ending, in_order, re.IGNORECASE):
                by_stem[match[1]][hypothesis] = name
                break
    if not by_stem:
        raise InputError(f"no column is named after the hypotheses {listing(hypotheses)}")
    for stem, columns in by_stem.items():
        if missing := [hypothesis for hypothesis in hypotheses if hypothesis not in columns]:
            raise InputError(
                f"there are columns {listing(columns.values())}, but none "
                f"{f'of {quote(stem)} ' if stem else ''}for {listing(missing)}"
            )
    ordered = {stem: [columns[h] for h in hypotheses] for stem, columns in by_stem.items()}
    priors = {fold(_without(_PRIOR, s)): names for s, names in ordered.items() if _PRIOR.search(s)}
    return [
        Group(owner, names, priors.get(fold(owner), priors.get("")))
        for stem, names in sorted(ordered.items(), key=lambda item: natural_key(item[0]))
        if not _PRIOR.search(stem)
        for owner in [_without(_POSTERIOR, stem)]
    ]


def _without(word: re.Pattern[str], stem: str) -> str:
    return word.sub("", stem).strip(_MARKS)


def _plausible(table: Table, name: str, *, logs: bool) -> bool:
    """Whether the column's first cells are mostly what a soft decision would be."""
    position = table.position(name)
    cells = [row[position].strip() for row in table.sample if position < len(row)]
    cells = [cell for cell in cells if cell.casefold() not in EMPTY]
    fitting = 0
    for cell in cells:
        try:
            fitting += 0 <= float(cell.replace(",", ".")) <= 1 or logs
        except ValueError:
            continue
    return 2 * fitting >= len(cells)
