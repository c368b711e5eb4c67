"""The analysis of a run, in one pass over its log."""

from impact_analysis.analysis.analyze import Examination, examine
from impact_analysis.analysis.results import AgentResult, Analysis, Estimate, Finding, Spell

__all__ = [
    "AgentResult",
    "Analysis",
    "Estimate",
    "Examination",
    "Finding",
    "Spell",
    "examine",
]
