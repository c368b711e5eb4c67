"""Significance, across many comparisons at once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from fusion_core.arrays import Floats
from impact_analysis.analysis.results import Finding

_MOST_FINDINGS = 20


@dataclass(frozen=True)
class Check:
    """Some comparisons with the theory. A p-value is NaN where there is nothing to compare."""

    p_values: Floats
    describe: Callable[..., Finding]
    """Takes the indices of one p-value."""


def failures(checks: Iterable[Check], level: float) -> list[Finding]:
    """The comparisons that fail at `level` after Bonferroni's correction, the clearest first.

    Only the first is kept of those that make the same point about the same agent.
    """
    checks = list(checks)
    count = sum(int(np.isfinite(check.p_values).sum()) for check in checks)
    failed = []
    for check in checks:
        indices = np.argwhere(check.p_values < level / max(count, 1))
        p_values = check.p_values[tuple(indices.T)]
        clearest = p_values.argsort(kind="stable")[: _MOST_FINDINGS**2]
        failed += [(p_values[n], check.describe(*indices[n].tolist())) for n in clearest]
    findings: dict[tuple[str, str | None], Finding] = {}
    for _, finding in sorted(failed, key=lambda failure: failure[0]):
        findings.setdefault((finding.about, finding.agent), finding)
    return list(findings.values())[:_MOST_FINDINGS]
