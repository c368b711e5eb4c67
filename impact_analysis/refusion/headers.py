"""Working out from a foreign table's header which column holds whose value for which hypothesis.

`score_columns` says how a column names its hypothesis. A stem with the word "prior" in it marks the
prior that a posterior built on.
"""

import logging
import math
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from fusion_core.errors import InputError, listing, quote
from fusion_core.scenario.names import fold, natural_key
from fusion_core.tables import Table, score
from impact_analysis.score_columns import CLOSERS, by_stem

logger = logging.getLogger("fleetfuse")

_MARKS = "._:/ (["
_PRIOR = re.compile(r"(?:^|[._:/ ])prior(?=$|[._:/ ])", re.IGNORECASE)
_TRAILING_PRIOR = re.compile(r"(.+)[._:/ ]prior$", re.IGNORECASE)
_NEGATION = re.compile(r"(?:^|[\W_])(?:no|non|not)$", re.IGNORECASE)
_POSTERIOR = re.compile(r"(?:^|[._:/ ])posterior(?=$|[._:/ ])", re.IGNORECASE)


@dataclass(frozen=True)
class Group:
    """One stem's columns, in the order of the hypotheses."""

    stem: str
    values: list[str | None]
    """Of two hypotheses, one may have no column: its probability is what the other leaves."""
    priors: list[str | None] | None

    def columns(self, *, priors: bool) -> list[str]:
        return [*filter(None, [*self.values, *((priors and self.priors) or ())])]


def guess_hypotheses(table: Table, candidates: list[str], *, wide: bool, logs: bool) -> list[str]:
    names = [n for n in candidates if not _PRIOR.search(n) and _plausible(table, n, logs=logs)]
    if wide:
        mark = next((mark for mark in _MARKS if sum(mark in name for name in names) > 1), ".")
        parts = [name.rpartition(mark) for name in names if mark in name]
        sizes = Counter(stem for stem, _, _ in parts)
        found = list({fold(end): end for stem, _, end in parts if sizes[stem] > 1}.values())
    else:
        stems = [re.findall(r".*?[._:/ (\[]", name.casefold()) for name in names]
        shared = takewhile(lambda words: len(set(words)) == 1, zip(*stems, strict=False))
        length = sum(len(words[0]) for words in shared)
        found = [name[length:] for name in names]
    if len(found) < 2:
        raise InputError(_why_not(table, names, wide=wide))
    if all(end[-1:] in CLOSERS and not re.search(r"[(\[]", end) for end in found):
        found = [end.rstrip(CLOSERS) for end in found]
    return sorted(found, key=natural_key)


def _why_not(table: Table, plausible: list[str], *, wide: bool) -> str:
    if not plausible:
        return (
            f"found no probabilities of hypotheses among {listing(table.names)}; "
            "name them with --hypotheses, and pass --logs if they are logarithms"
        )
    if wide:
        return (
            f"no column names the agent, and {listing(plausible)} are not like car-1.crowded; pass "
            "--agent, or if each is one agent's probability of B, --hypotheses A,B --probability"
        )
    return (
        f"{listing(plausible)} is the only column of probabilities; if it is that of B, "
        f"pass --hypotheses A,B --probability {shlex.quote(plausible[0])}"
    )


def group_columns(
    table: Table, candidates: list[str], hypotheses: Sequence[str], *, wide: bool
) -> list[Group]:
    spelt = {_TRAILING_PRIOR.sub(r"prior.\1", name): name for name in candidates}
    stems = by_stem(spelt, hypotheses)
    if not stems:
        raise InputError(
            f"no column is named after the hypotheses {listing(hypotheses)}"
            + ("; --probability can name one for the second" if len(hypotheses) == 2 else "")
        )
    whole = {stem: columns for stem, columns in stems.items() if len(columns) == len(hypotheses)}
    if whole and not wide:
        stems = whole  # the rest only happen to end like a hypothesis
    named = {spelt[name]: h for columns in stems.values() for h, name in columns.items()}
    # One column will do for two hypotheses, unless the other's may be there under a wrong name.
    lone = (
        (len(hypotheses), len(set(named.values()))) == (2, 1)
        and not any(map(_NEGATION.search, stems))
        and not any(_plausible(table, name, logs=False) for name in candidates if name not in named)
    )
    for stem, columns in stems.items():
        if not lone and (missing := [h for h in hypotheses if h not in columns]):
            raise InputError(
                f"there are columns {listing(map(spelt.__getitem__, columns.values()))}, but none "
                f"{f'of {quote(stem)} ' if stem else ''}for {listing(missing)}"
                + ("; if one is all there is, pass --probability" if len(hypotheses) == 2 else "")
            )
    ordered = {
        stem: [spelt[columns[h]] if h in columns else None for h in hypotheses]
        for stem, columns in stems.items()
    }
    priors = {fold(_without(_PRIOR, s)): names for s, names in ordered.items() if _PRIOR.search(s)}
    return [
        Group(owner, names, priors.get(fold(owner), priors.get("")))
        for stem, names in sorted(ordered.items(), key=lambda item: natural_key(item[0]))
        if not _PRIOR.search(stem)
        for owner in [_without(_POSTERIOR, stem)]
    ]


def lone_columns(names: Iterable[str], hypotheses: Sequence[str], prior: str | None) -> list[Group]:
    """Each is the probability of the second hypothesis, unless its name says otherwise."""
    if len(hypotheses) != 2:
        raise InputError("--probability is that of B, so it needs --hypotheses A,B")
    groups, words = [], [hypothesis for hypothesis in hypotheses if not hypothesis.isdigit()]
    for name in names:  # "cam1" is an agent's name, even where the hypotheses are 0 and 1
        stem, columns = next(iter(by_stem([name], words).items()), (name, {}))
        of_first = hypotheses[0] in columns
        # In gas_NO.fire, the point ends the agent's name.
        if columns and _NEGATION.search(stem) and name[len(stem)] not in ".:/":
            stem, of_first = _without(_NEGATION, stem), not of_first
        if of_first:
            notice = "going by its name, %s is the probability of %s"
            logger.warning(notice, quote(name), quote(hypotheses[0]))
        order = -1 if of_first else 1
        groups.append(Group(stem, [None, name][::order], [None, prior][::order] if prior else None))
    return groups


def _without(word: re.Pattern[str], stem: str) -> str:
    return word.sub("", stem).strip(_MARKS)


def _plausible(table: Table, name: str, *, logs: bool) -> bool:
    """Whether the column's first cells are mostly what a soft decision would be."""
    position = table.position(name)
    cells = [row[position] for row in table.sample if position < len(row)]
    values = [math.inf if fold(cell) in ("true", "false") else score(cell) for cell in cells]
    values = [value for value in values if not math.isnan(value)]
    return 2 * sum(math.isfinite(v) if logs else 0 <= v <= 1 for v in values) >= len(values)
