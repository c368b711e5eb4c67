"""Learning a scenario from a labelled recording."""

from impact_analysis.fit.document import as_toml
from impact_analysis.fit.fitting import Fit, fit

__all__ = ["Fit", "as_toml", "fit"]
