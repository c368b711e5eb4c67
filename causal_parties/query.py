"""A query, and its answer."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Annotated, Literal, Self

from msgspec import Meta, Struct

from causal_parties.dataset import label_key
from fusion_core.errors import InputError, located, quote
from fusion_core.scenario.names import Names, check_distinct, check_name

MAX_REPLICATES = 100_000
MIN_REPLICATES = 100
MAX_TIMEOUT = 500

Status = Literal["identified", "not-identifiable", "unsupported-split", "insufficient-data"]
Settings = Mapping[str, object]
"""Values by variable."""


class Query(Struct, frozen=True):
    """P(outcomes | do(treatment), given), for one treatment or two."""

    outcomes: Annotated[list[str], Meta(min_length=1)]
    treatments: Annotated[list[dict[str, str]], Meta(min_length=1, max_length=2)]
    given: dict[str, str]
    check: bool
    """Whether to stop at the verdict on the diagrams. The values may then be empty."""

    def __post_init__(self) -> None:
        """Also checks a query that comes in a message."""
        if self.treatments[0].keys() != self.treatments[-1].keys():
            raise InputError("both treatments must set the same variables")
        for name in self.variables:
            check_name(name)
        for value in filter(None, chain.from_iterable(self.settings.values())):
            check_name(value)
        with located("a variable has one role in a query"):
            check_distinct("variables", self.variables)

    @classmethod
    def of(
        cls,
        outcome: str | Iterable[str],
        do: Settings | None = None,
        given: Settings | None = None,
        versus: Settings | None = None,
        *,
        check: bool = False,
    ) -> Self:
        outcomes = [str(y).strip() for y in ([outcome] if isinstance(outcome, str) else outcome)]
        if not outcomes:
            raise InputError("a query needs an outcome")
        treatments = [_as_text(do)]
        if versus:
            treatments.append(_rival(treatments[0], _as_text(versus)))
        return cls(outcomes, treatments, _as_text(given), check)

    @property
    def variables(self) -> list[str]:
        return [*self.outcomes, *self.treatments[0], *self.given]

    @property
    def settings(self) -> dict[str, list[str]]:
        """Each treated or given variable's value under each treatment."""
        arms = [treatment | self.given for treatment in self.treatments]
        return {name: [arm[name] for arm in arms] for name in arms[0]}

    def __str__(self) -> str:
        return self.written(0)

    def written(self, which: int) -> str:
        """Under the first treatment or the second."""
        treatment = spelt(self.treatments[which])
        condition = ", ".join(filter(None, [treatment and f"do({treatment})", spelt(self.given)]))
        return f"P({', '.join(self.outcomes)}{condition and ' | '}{condition})"


def spelt(settings: Mapping[str, str]) -> str:
    return ", ".join(f"{name} = {value}" if value else name for name, value in settings.items())


def _as_text(settings: Settings | None) -> dict[str, str]:
    if not isinstance(settings, Mapping | None):
        raise InputError(f'expected values by variable, such as {{"X": 1}}, not {quote(settings)}')
    return {
        str(name).strip(): "" if value is None else str(value).strip()
        for name, value in (settings or {}).items()
    }


def _rival(treatment: dict[str, str], changes: dict[str, str]) -> dict[str, str]:
    if not treatment:
        raise InputError("--versus gives another value to a treated variable, so it needs --do")
    names, rival = list(treatment), dict(treatment)
    with located("--versus"):
        for name, value in changes.items():
            rival[names[Names("treated variables", names).index(name)]] = value
    if all(label_key(rival[name]) == label_key(treatment[name]) for name in names):
        raise InputError("--versus gives the same treatment as --do")
    return rival


class Effort(Struct, frozen=True):
    """How many replicates to draw, from which seed, and for how many seconds to bear silence."""

    replicates: int = 1000
    seed: int = 1
    timeout: float = 10

    def __post_init__(self) -> None:
        if self.replicates and not MIN_REPLICATES <= self.replicates <= MAX_REPLICATES:
            raise InputError(
                f"--replicates cannot be {self.replicates}; "
                f"give {MIN_REPLICATES} to {MAX_REPLICATES:,}, or 0 for no intervals"
            )
        if not 0 <= self.seed < 2**63:
            raise InputError(f"--seed cannot be {self.seed}; give 0 or more, and less than 2^63")
        if not 0 < self.timeout <= MAX_TIMEOUT:
            raise InputError(
                f"--timeout cannot be {self.timeout:g}; give above 0 and up to {MAX_TIMEOUT} s"
            )


class Probability(Struct, frozen=True):
    """Of one combination of the outcomes' values. `low` and `high` bound a 95% interval."""

    values: dict[str, str]
    p: float
    low: float | None
    high: float | None


class Difference(Struct, frozen=True):
    """A probability under the first treatment, less that under the second."""

    values: dict[str, str]
    difference: float
    low: float | None
    high: float | None


class Answer(Struct, frozen=True, kw_only=True):
    query: str
    status: Status
    reason: str | None = None
    """Unless identified: why not, and what would help."""
    distribution: list[Probability] = []
    """Empty unless identified from data."""
    versus_query: str | None = None
    """The query under the second treatment, if there is one."""
    versus: list[Probability] = []
    contrast: list[Difference] = []
    formula: str | None = None
    """For a single party."""
    notes: list[str] = []
