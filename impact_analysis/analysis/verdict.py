"""Whether the run bears the theory out, in a word and in a sentence."""

from fusion_core.errors import listing
from impact_analysis.analysis.assumptions import Assumptions
from impact_analysis.analysis.checks import failures
from impact_analysis.analysis.comparison import Comparison
from impact_analysis.analysis.expectation import Expectation
from impact_analysis.analysis.results import Estimate, Finding, Verdict

_LEVEL = 0.01  # half for the fused belief, and half for the assumptions behind it


def judge(
    expectation: Expectation, comparison: Comparison, assumptions: Assumptions, rounds: int
) -> tuple[Verdict, str, list[Finding]]:
    if rounds == 0:
        return "inconclusive", "The log holds no round yet.", []
    if expectation.unmodelled:
        names = listing(expectation.unmodelled, most=3)
        return "no-theory", f"The scenario does not say how informative {names} should be.", []
    if not comparison.has_truth:
        return "no-theory", "The run has no truth to hold the beliefs against.", []

    findings = failures(comparison.checks(), _LEVEL / 2)
    findings += failures(assumptions.checks(), _LEVEL / 2)
    if findings:
        return "disagrees", "The run departs from the theory by more than chance.", findings
    if not comparison.long_enough:
        settle, measure = comparison.rounds_needed()
        explanation = (
            f"The run is too short to judge. The belief takes about {settle:,} rounds to settle "
            f"after the start or a change, and a verdict needs {measure:,} more."
        )
        return "inconclusive", explanation, []
    estimates = [*comparison.log_ratio().values(), *comparison.growth().values()]
    if any(_in_doubt(estimate) for estimate in estimates):
        explanation = (
            "The run is well off the theory, but so unsteady that chance could explain it. "
            "A longer run would tell."
        )
        return "inconclusive", explanation, []
    explanation = "The run matches the theory: no difference is larger than chance explains."
    if any(e.theory < e.low or e.theory > e.high for e in estimates):
        explanation += " A 95% interval misses the theory here, as one in twenty will."
    return "agrees", explanation, []


def _in_doubt(estimate: Estimate) -> bool:
    """Off by over a fifth, and well outside the interval: no proof, but no agreement either."""
    difference = abs(estimate.measured - estimate.theory)
    far = difference > max(0.2 * abs(estimate.theory), 0.01)
    return far and difference > 1.5 * (estimate.high - estimate.measured)
