"""Fuse the beliefs of a fleet over MQTT, and measure how much each agent sways the decision.

Names load on first use, so that `fleetfuse --help` and each agent's process import next to nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fleetfuse.api.fitting import fit as fit
    from fleetfuse.api.logs import analyze as analyze
    from fleetfuse.api.logs import export as export
    from fleetfuse.api.predicting import theory as theory
    from fleetfuse.api.predicting import theory_by_round as theory_by_round
    from fleetfuse.api.running import run as run
    from fleetfuse.scenarios import write_scenario as write_scenario
    from fusion_core.errors import FleetfuseError as FleetfuseError
    from fusion_core.errors import InputError as InputError
    from fusion_core.errors import RunError as RunError
    from impact_analysis.analysis import Analysis as Analysis
    from impact_analysis.analysis import Estimate as Estimate
    from impact_analysis.fit import Fit as Fit
    from impact_analysis.theory.prediction import Prediction as Prediction

_HOMES = {
    "run": "fleetfuse.api.running",
    "analyze": "fleetfuse.api.logs",
    "export": "fleetfuse.api.logs",
    "theory": "fleetfuse.api.predicting",
    "theory_by_round": "fleetfuse.api.predicting",
    "fit": "fleetfuse.api.fitting",
    "write_scenario": "fleetfuse.scenarios",
    "Analysis": "impact_analysis.analysis",
    "Estimate": "impact_analysis.analysis",
    "Fit": "impact_analysis.fit",
    "Prediction": "impact_analysis.theory.prediction",
    "FleetfuseError": "fusion_core.errors",
    "InputError": "fusion_core.errors",
    "RunError": "fusion_core.errors",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'fleetfuse' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
