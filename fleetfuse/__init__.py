"""Fuse the beliefs of a fleet over MQTT, and measure how much each agent sways the decision.

Names load on first use, so that `fleetfuse --help` and each agent's process import next to nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from causal_parties import Answer as Answer
    from fleetfuse.api.balancing import balance as balance
    from fleetfuse.api.deploying import Deployment as Deployment
    from fleetfuse.api.deploying import acl as acl
    from fleetfuse.api.deploying import compose as compose
    from fleetfuse.api.deploying import provision as provision
    from fleetfuse.api.deploying import revoke as revoke
    from fleetfuse.api.deriving import import_run as import_run
    from fleetfuse.api.deriving import replay as replay
    from fleetfuse.api.drawing import report as report
    from fleetfuse.api.drawing import reproduce as reproduce
    from fleetfuse.api.fitting import fit as fit
    from fleetfuse.api.joining import Agent as Agent
    from fleetfuse.api.joining import serve_agent as serve_agent
    from fleetfuse.api.logs import analyze as analyze
    from fleetfuse.api.logs import export as export
    from fleetfuse.api.logs import history as history
    from fleetfuse.api.operating import intervene as intervene
    from fleetfuse.api.operating import status as status
    from fleetfuse.api.operating import watch as watch
    from fleetfuse.api.predicting import theory as theory
    from fleetfuse.api.predicting import theory_by_round as theory_by_round
    from fleetfuse.api.querying import ask as ask
    from fleetfuse.api.querying import identify as identify
    from fleetfuse.api.querying import serve_party as serve_party
    from fleetfuse.api.running import run as run
    from fleetfuse.api.serving import serve as serve
    from fleetfuse.api.simulating import simulate as simulate
    from fleetfuse.api.simulating import sweep as sweep
    from fleetfuse.scenarios import write_scenario as write_scenario
    from fusion_core.control import Status as Status
    from fusion_core.decision import Decision as Decision
    from fusion_core.errors import FleetfuseError as FleetfuseError
    from fusion_core.errors import InputError as InputError
    from fusion_core.errors import RunError as RunError
    from impact_analysis.analysis import AgentResult as AgentResult
    from impact_analysis.analysis import Analysis as Analysis
    from impact_analysis.analysis import Estimate as Estimate
    from impact_analysis.analysis import Finding as Finding
    from impact_analysis.analysis import Spell as Spell
    from impact_analysis.balance import Balance as Balance
    from impact_analysis.fit import Fit as Fit
    from impact_analysis.history import History as History
    from impact_analysis.reproduction import PaperFigure as PaperFigure
    from impact_analysis.simulation import Participation as Participation
    from impact_analysis.simulation import Pooling as Pooling
    from impact_analysis.simulation import Simulation as Simulation
    from impact_analysis.theory.prediction import Prediction as Prediction

_HOMES = {
    "run": "fleetfuse.api.running",
    "Agent": "fleetfuse.api.joining",
    "serve_agent": "fleetfuse.api.joining",
    "serve": "fleetfuse.api.serving",
    "status": "fleetfuse.api.operating",
    "watch": "fleetfuse.api.operating",
    "intervene": "fleetfuse.api.operating",
    "Decision": "fusion_core.decision",
    "Status": "fusion_core.control",
    "analyze": "fleetfuse.api.logs",
    "history": "fleetfuse.api.logs",
    "export": "fleetfuse.api.logs",
    "acl": "fleetfuse.api.deploying",
    "compose": "fleetfuse.api.deploying",
    "provision": "fleetfuse.api.deploying",
    "revoke": "fleetfuse.api.deploying",
    "report": "fleetfuse.api.drawing",
    "reproduce": "fleetfuse.api.drawing",
    "replay": "fleetfuse.api.deriving",
    "import_run": "fleetfuse.api.deriving",
    "theory": "fleetfuse.api.predicting",
    "theory_by_round": "fleetfuse.api.predicting",
    "balance": "fleetfuse.api.balancing",
    "simulate": "fleetfuse.api.simulating",
    "sweep": "fleetfuse.api.simulating",
    "fit": "fleetfuse.api.fitting",
    "write_scenario": "fleetfuse.scenarios",
    "identify": "fleetfuse.api.querying",
    "serve_party": "fleetfuse.api.querying",
    "ask": "fleetfuse.api.querying",
    "Answer": "causal_parties",
    "AgentResult": "impact_analysis.analysis",
    "Analysis": "impact_analysis.analysis",
    "Deployment": "fleetfuse.api.deploying",
    "Estimate": "impact_analysis.analysis",
    "Finding": "impact_analysis.analysis",
    "Spell": "impact_analysis.analysis",
    "Balance": "impact_analysis.balance",
    "Fit": "impact_analysis.fit",
    "History": "impact_analysis.history",
    "Prediction": "impact_analysis.theory.prediction",
    "PaperFigure": "impact_analysis.reproduction",
    "Participation": "impact_analysis.simulation",
    "Pooling": "impact_analysis.simulation",
    "Simulation": "impact_analysis.simulation",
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
