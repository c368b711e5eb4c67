"""Whether the run bears the theory out, in a word and in a sentence."""

from fusion_core.errors import listing
from impact_analysis.analysis.behaviour import Behaviour
from impact_analysis.analysis.checks import failures
from impact_analysis.analysis.comparison import Comparison
from impact_analysis.analysis.expectation import Expectation
from impact_analysis.analysis.independence import Independence
from impact_analysis.analysis.results import Estimate, Finding, Verdict
from impact_analysis.analysis.stepped import replayed_agents
from impact_analysis.theory.informativeness import agents_without_theory

_LEVEL = 0.01  # half for the fused belief, and half for the assumptions behind it


def judge(
    expectation: Expectation,
    comparison: Comparison,
    behaviour: Behaviour,
    independence: Independence,
    rounds: int,
) -> tuple[Verdict, str, list[Finding]]:
    """Dependence is named wherever it is found, but need not move the mean, so it never decides."""
    dependence = failures(independence.checks(), _LEVEL)
    if rounds == 0:
        return "inconclusive", "The log holds no round yet.", []
    speaking = behaviour.participation_check(expectation)
    without_theory = failures([speaking], _LEVEL) + dependence
    if not expectation.holds:
        scenario = expectation.scenario
        explanation = f"No closed form holds for {scenario.pooling} pooling."
        if (count := len(replayed_agents(scenario))) < len(scenario.agents):
            explanation += (
                f" In so large a fleet, only the {count:,} weightiest agents are replayed."
            )
        return "no-theory", explanation, without_theory
    if expectation.basis == "measured":
        names = listing(agents_without_theory(expectation.scenario), most=3)
        explanation = (
            f"Nothing says how informative {names} should be, so the run is set beside the "
            "closed form at the measured informativeness and participation."
        )
        return "no-theory", explanation, without_theory
    if not comparison.has_truth:
        explanation = "The run has no truth to hold the beliefs against; --labels can give one."
        return "no-theory", explanation, without_theory

    findings = failures(comparison.checks(expectation), _LEVEL / 2)
    findings += failures([speaking, *behaviour.informativeness_checks(expectation)], _LEVEL / 2)
    if findings:
        explanation = "The run departs from the theory by more than chance."
        return "disagrees", explanation, findings + dependence
    return (*_without_disagreement(expectation, comparison, rounds), dependence)


def _without_disagreement(
    expectation: Expectation, comparison: Comparison, rounds: int
) -> tuple[Verdict, str]:
    if not comparison.long_enough:
        settle, measure = comparison.rounds_needed()
        cause = "The run is too short to judge."
        if rounds > 4 * (settle + measure):
            cause = "No state lasts long enough to judge."
        return "inconclusive", (
            f"{cause} After the start or a change, the belief settles by about round {settle:,}, "
            f"and a verdict needs {measure:,} settled rounds."
        )
    estimates = [
        *comparison.log_ratio(expectation).values(),
        *comparison.growth(expectation).values(),
    ]
    if any(_in_doubt(estimate) for estimate in estimates):
        explanation = (
            "The run is well off the theory, but so unsteady that chance could explain it. "
            "A longer run would tell."
        )
        return "inconclusive", explanation
    explanation = "The run matches the theory: no difference is larger than chance explains."
    if any(e.theory < e.low or e.theory > e.high for e in estimates):
        explanation += " A 95% interval misses the theory here, as one in twenty will."
    return "agrees", explanation


def _in_doubt(estimate: Estimate) -> bool:
    """Off by over a quarter, and by half a nat or well past the interval: that is no agreement."""
    difference = abs(estimate.measured - estimate.theory)
    past_interval = difference > max(1.5 * (estimate.high - estimate.measured), 0.01)
    return difference > abs(estimate.theory) / 4 and (difference > 0.5 or past_interval)
