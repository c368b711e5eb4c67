"""The weights that make the largest impact as small as it can be."""

from impact_analysis.balance.balancing import balance
from impact_analysis.balance.problem import Problem
from impact_analysis.balance.results import AgentBalance, Balance, Figures

__all__ = ["AgentBalance", "Balance", "Figures", "Problem", "balance"]
