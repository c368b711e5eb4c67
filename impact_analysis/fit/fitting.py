"""From a labelled CSV to a scenario."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from fusion_core.arrays import Ints
from fusion_core.errors import InputError, located, quote
from fusion_core.rules import UNKNOWN
from fusion_core.scenario.names import Names, check_distinct, check_topic_name
from fusion_core.scenario.reader import resolve
from fusion_core.scenario.schema import ScenarioKeys, keyword, read_key
from fusion_core.spans import Span
from impact_analysis.fit.estimators import estimate, significant
from impact_analysis.fit.selection import select
from impact_analysis.fit.training import Sensor, read_training

_KINDS = ("gaussian", "categorical", "poisson", "scores", "logits")


@dataclass(frozen=True)
class Fit:
    scenario: dict[str, Any]
    """With the keys of a scenario file. `run` and `theory` take it as it is."""
    accuracy: float
    """Of decisions on held-out training rows."""
    balanced_accuracy: float


def fit(
    path: Path,
    label: str,
    agents: Mapping[str, Sequence[str]],
    models: Mapping[str, str],
    rows: Span,
    forgetting: float | None,
) -> Fit:
    """`agents` gives each agent's columns or patterns, and `models` any kind but Gaussian."""
    training = read_training(path, label, agents, _kinds(list(agents), models), rows)
    chosen = select(training, read_key("forgetting", forgetting, ScenarioKeys))
    hypotheses = len(training.hypotheses)
    weights = significant(chosen.weights * len(agents), digits=3)
    scenario = {
        "hypotheses": training.hypotheses,
        "label": training.label,
        "training_rows": np.bincount(training.states[training.states != UNKNOWN]).tolist(),
        "forgetting": chosen.forgetting,
        "agents": [
            _agent(sensor, weight, training.states, hypotheses)
            for sensor, weight in zip(training.sensors, weights, strict=True)
        ],
    }
    with located(path):
        resolve(scenario)
    return Fit(scenario, chosen.accuracy, chosen.balanced_accuracy)


def _kinds(agents: list[str], models: Mapping[str, str]) -> dict[str, str]:
    if not agents:
        raise InputError("name at least one agent, with its columns")
    for name in agents:
        check_topic_name(name)
    check_distinct("agents", agents)
    kinds = dict.fromkeys(agents, "gaussian")
    for name, kind in models.items():
        agent = agents[Names("agents", agents).index(name)]
        kinds[agent] = keyword(f"the model of {quote(name)}", kind, _KINDS)
    return kinds


def _agent(sensor: Sensor, weight: float, states: Ints, hypotheses: int) -> dict[str, Any]:
    labelled = np.flatnonzero(states != UNKNOWN)
    observations, states = sensor.observations.take(labelled, axis=0), states[labelled]
    model = estimate(sensor.template, observations, states, hypotheses)
    present = ~np.isnan(observations).all(axis=1)
    # An empty observation is no evidence, so it adds nothing to the sums.
    sums = [np.bincount(states, each, hypotheses) for each in model.evidence(observations).T]
    means = np.transpose(sums) / np.maximum(np.bincount(states, present, hypotheses), 1)[:, None]
    informativeness = [significant(mean[state] - mean) for state, mean in enumerate(means)]
    agent = {"name": sensor.name, "weight": weight, "columns": sensor.columns}
    if not present.all():
        agent["availability"] = significant(present.mean(keepdims=True))[0]
    return agent | {"informativeness": informativeness, "model": msgspec.to_builtins(model)}
