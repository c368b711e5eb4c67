"""Likelihood models: how an agent turns an observation into evidence about the hypotheses."""

from fusion_core.models.base import (
    DEFAULT_CAP,
    MAX_EVIDENCE,
    Generative,
    as_distribution,
    check_length,
)
from fusion_core.models.categorical import Categorical
from fusion_core.models.gaussian import Gaussian
from fusion_core.models.poisson import Poisson
from fusion_core.models.scores import Scores

Model = Gaussian | Categorical | Poisson | Scores

KINDS: dict[str, type[Model]] = {
    "gaussian": Gaussian,
    "categorical": Categorical,
    "poisson": Poisson,
    "scores": Scores,
}

__all__ = [
    "DEFAULT_CAP",
    "KINDS",
    "MAX_EVIDENCE",
    "Categorical",
    "Gaussian",
    "Generative",
    "Model",
    "Poisson",
    "Scores",
    "as_distribution",
    "check_length",
]
