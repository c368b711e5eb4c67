"""Monte Carlo: many runs of a scenario at once, with no broker, through the same update rules."""

from impact_analysis.simulation.draws import Participation
from impact_analysis.simulation.monte_carlo import Simulation
from impact_analysis.simulation.trials import Pooling

__all__ = ["Participation", "Pooling", "Simulation"]
