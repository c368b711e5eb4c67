"""From a sensor's reading to evidence about named hypotheses."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fusion_core.arrays import Floats
from fusion_core.errors import InputError, listing, quote
from fusion_core.models import Categorical, Model, Scores
from fusion_core.scenario import Agent
from fusion_core.scenario.names import Names, fold

OwnModel = Callable[[Any], Mapping[str, float]]
"""Gives the log-likelihood of a reading under each hypothesis, by name."""


class Evidence(NamedTuple):
    hypotheses: tuple[str, ...]
    values: Floats


Weigh = Callable[[object], Evidence]
"""It raises InputError for a reading that it cannot use."""


def by_scores(model: Scores) -> Weigh:
    """For an agent without a scenario, whose readings are scores by name."""

    def weigh(reading: object) -> Evidence:
        if not isinstance(reading, Mapping) or not reading:
            example = '{"normal": 0.7, "crowded": 0.3}'
            raise InputError(f"expected scores by name, such as {example}, not {quote(reading)}")
        return _weighed(model, tuple(map(str, reading)), list(reading.values()))

    return weigh


def by_own_model(model: OwnModel) -> Weigh:
    weigh = by_scores(Scores(input="logits"))
    return lambda reading: weigh(model(reading))


def by_scenario(agent: Agent, model: Model, hypotheses: tuple[str, ...]) -> Weigh:
    """A reading is the model's observation: one value, a list of them, or the same by name.

    Scores under the names of the hypotheses are taken as such, whatever the model.
    """
    scored = isinstance(model, Scores)
    width, folded = model.columns(len(hypotheses)), set(map(fold, hypotheses))
    categories = Names("categories", model.names) if isinstance(model, Categorical) else None

    def weigh(reading: object) -> Evidence:
        if isinstance(reading, Mapping):
            given = {fold(key): value for key, value in reading.items()}
            if agent.columns and given.keys() >= set(map(fold, agent.columns)):
                reading = [given[fold(column)] for column in agent.columns]
            elif given.keys() == folded:
                scores = [given[fold(name)] for name in hypotheses]
                return _weighed(model if scored else Scores(), hypotheses, scores)
            else:
                wanted = listing(agent.columns or hypotheses)
                raise InputError(f"expected the keys {wanted}, not {listing(map(str, reading))}")
        values = reading.tolist() if isinstance(reading, np.ndarray) else reading
        values = list(values) if isinstance(values, list | tuple) else [values]
        if len(values) != width:
            raise InputError(f"the model reads {width} at a time, not {len(values)}")
        return _weighed(model, hypotheses, [categories.index(*values)] if categories else values)

    return weigh


def _weighed(model: Model, hypotheses: tuple[str, ...], values: list[Any]) -> Evidence:
    ruled_out = -math.inf if isinstance(model, Scores) and model.input == "logits" else None
    observation = np.array([[_number(value, also=ruled_out) for value in values]])
    wrong, expected = model.rejects(observation)
    if wrong.any():
        raise InputError(f"{observation[wrong][0]:g} is not {expected}")
    return Evidence(hypotheses, model.evidence(observation)[0])


def _number(value: Any, also: float | None) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not (math.isfinite(number) or number == also):
        raise InputError(f"{quote(value)} is not a finite number")
    return number
