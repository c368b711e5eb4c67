"""Whether the run bears the theory out, in a word and in a sentence."""

from fusion_core.errors import listing
from impact_analysis.analysis.assumptions import Assumptions
from impact_analysis.analysis.checks import failures
from impact_analysis.analysis.comparison import Comparison
from impact_analysis.analysis.expectation import Expectation
from impact_analysis.analysis.results import Finding, Verdict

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
    explanation = "The run matches the theory: no difference is larger than chance explains."
    estimates = [*comparison.log_ratio().values(), *comparison.growth().values()]
    if any(
        estimate.theory < estimate.low or estimate.theory > estimate.high for estimate in estimates
    ):
        explanation += " A 95% interval misses the theory here, as one in twenty will."
    return "agrees", explanation, []
