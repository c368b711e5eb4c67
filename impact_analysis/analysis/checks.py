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
    failed = [
        (check.p_values[tuple(index)], check, index.tolist())
        for check in checks
        for index in np.argwhere(check.p_values < level / max(count, 1))
    ]
    findings: dict[tuple[str, str | None], Finding] = {}
    for _, check, index in sorted(failed, key=lambda failure: failure[0]):
        finding = check.describe(*index)
        findings.setdefault((finding.about, finding.agent), finding)
        if len(findings) == _MOST_FINDINGS:
            break
    return list(findings.values())
