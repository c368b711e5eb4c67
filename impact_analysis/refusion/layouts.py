"""Which columns of another system's CSV hold what.

Four layouts are known. *Long* has a row for each decision, with an agent column and a column for
each hypothesis. *Tidy* has a row for each hypothesis of each decision. *Wide* has a row for each
time, and a column for each agent and hypothesis. The fourth is our own `export --uplinks`.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from fusion_core.errors import InputError, listing, quote
from fusion_core.tables import Table
from impact_analysis.labels import LABEL_COLUMNS
from impact_analysis.refusion.headers import Group, group_columns, guess_hypotheses, lone_columns
from impact_analysis.score_columns import by_stem
from impact_analysis.times import time_columns

logger = logging.getLogger("fleetfuse")

Values = Literal["scores", "posteriors"]

_AGENT_COLUMNS = [
    f"{word}{ending}"
    for word in ("agent", "device", "sensor", "node", "vehicle", "source")
    for ending in ("", "_id", "_name")
]
_HYPOTHESIS_COLUMNS = ("hypothesis", "class")
_VALUE_COLUMNS = ("value", "score", "probability", "posterior", "p", "confidence")


@dataclass(frozen=True)
class Reading:
    """What the user says about the file. A column that is None is found by its usual names."""

    values: Values | None
    logs: bool = False
    prior: Sequence[float] | None = None
    hypotheses: Sequence[str] | None = None
    time: str | None = None
    agent: str | None = None
    label: str | None = None
    probability: Sequence[str] = ()
    """Columns or patterns that hold the probability of the second of two hypotheses."""
    agent_priors: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """Training priors by an agent's folded name, where `prior` is not given."""

    def expected_columns(self) -> list[str]:
        named = [self.time, self.agent, self.label, *self.probability, *(self.hypotheses or ())]
        return [*filter(None, named), "round", "time*", "agent", "[a-z]*.*"]


@dataclass(frozen=True)
class Layout:
    clock: list[str]
    counters: list[str]
    """Those of "round" and "anchor" that the file has, and "pinned" if it is ours."""
    agent: str | None
    label: str | None
    category: str | None
    """In a tidy table, the column that names the hypothesis."""
    hypotheses: list[str]
    """Empty if only the cells of a tidy table can tell."""
    groups: list[Group]
    ours: bool


def find_layout(table: Table, reading: Reading) -> Layout:
    clock = [table.spelling(reading.time)] if reading.time else time_columns(table)
    agent = table.spelling(reading.agent) if reading.agent else table.first_of(_AGENT_COLUMNS)
    # A classifier's log may well have a "label" of its own making, so only "truth" is assumed.
    label = table.spelling(reading.label) if reading.label else table.first_of(["truth"])
    counters = [name for name in ("round", "anchor") if name in table]
    if not clock and "round" not in counters:
        raise InputError(f"no column of {listing(table.names)} is a time; name it with --time")
    evidence = [name for name in table.names if name.startswith("evidence.")]
    if evidence and agent and len(counters) == 2:
        hypotheses = list(reading.hypotheses or (n.removeprefix("evidence.") for n in evidence))
        counters += ["pinned"] * ("pinned" in table)
        groups = group_columns(table, evidence, hypotheses, wide=False)
        return Layout(clock, counters, agent, label, None, hypotheses, groups, ours=True)

    if reading.values is None:
        raise InputError(
            "say what the values are: --values scores if each comes from one observation "
            "alone, or --values posteriors if each also holds the observations before it"
        )
    other_label = table.first_of(LABEL_COLUMNS)
    category = table.first_of(_HYPOTHESIS_COLUMNS) if agent else None
    hypotheses = list(reading.hypotheses or ())
    taken = {*clock, agent, label, other_label, *(table.spelling(name) for name in counters)}
    if reading.probability:
        matches = (name for pattern in reading.probability for name in table.match(pattern))
        names = dict.fromkeys(name for name in matches if name not in taken)
        prior = table.first_of(["prior"]) if agent else None
        groups, category = lone_columns(names, hypotheses, prior), None
    elif category and (value := table.first_of(_VALUE_COLUMNS)) and not _has_all(table, hypotheses):
        groups = [Group("", [value], ["prior"] if "prior" in table else None)]
    else:
        free, category = [name for name in table.names if name and name not in taken], None
        hypotheses = hypotheses or guess_hypotheses(table, free, wide=not agent, logs=reading.logs)
        groups = group_columns(table, free, hypotheses, wide=not agent)
    _check_groups(groups, reading, long=agent is not None)
    if None in groups[0].values and not reading.probability:
        missing = quote(hypotheses[groups[0].values.index(None)])
        logger.warning(
            "no column is named after %s, so it gets the rest of the probability", missing
        )
    if other_label and not label:
        logger.warning("if the column %s holds the truth, name it with --label", quote(other_label))
    return Layout(clock, counters, agent, label, category, hypotheses, groups, ours=False)


def _has_all(table: Table, hypotheses: list[str]) -> bool:
    """Whether each hypothesis has a column, which says more than the likeliest class does."""
    return any(len(each) == len(hypotheses) for each in by_stem(table.names, hypotheses).values())


def _check_groups(groups: list[Group], reading: Reading, *, long: bool) -> None:
    if not groups or (long and len(groups) > 1):
        found = listing(group.columns(priors=False)[0] for group in groups) or "none"
        raise InputError(f"expected one set of columns for the hypotheses, and found {found}")
    if not long and (len(groups) == 1 or not all(group.stem for group in groups)):
        raise InputError("no column says which agent a row is from; name it with --agent")
    if reading.logs and None in groups[0].values:
        raise InputError(
            "one column of logarithms may hold log-probabilities or log-odds; "
            "export probabilities, or a column for each hypothesis"
        )
    if reading.values == "posteriors":
        if reading.prior is not None:
            raise InputError("--prior is a classifier's training prior, and goes with scores")
        if any(group.priors is None for group in groups):
            raise InputError(
                "a running posterior holds all the evidence before it, so fusing these would count "
                "each observation again and again. Add the prior that each one built on, in "
                "columns such as prior.HYPOTHESIS, or export the scores of single observations"
            )
