"""From a sensor's reading to evidence about the fleet's hypotheses.

It takes two steps, because a reading may come before the agent knows what those are.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from edge_agent.feed import order_of
from fusion_core.arrays import Floats
from fusion_core.errors import InputError, listing, quote
from fusion_core.models import Categorical, Model, Scores
from fusion_core.scenario import Agent
from fusion_core.scenario.names import Names, fold

Hypotheses = tuple[str, ...]

OwnModel = Callable[[Any], Mapping[str, float]]
"""Gives the log-likelihood of a reading under each hypothesis, by name."""

Evidence = Callable[[Hypotheses], Floats]
Weigh = Callable[[object], Evidence]
"""Either step raises InputError for a reading that it cannot use."""


class MismatchError(InputError):
    """A reading has scores, but not for the fleet's hypotheses."""


def by_scores(model: Scores) -> Weigh:
    """For an agent without a scenario. Keys that are no hypothesis, such as a time, do no harm."""

    def weigh(reading: object) -> Evidence:
        if not isinstance(reading, Mapping) or not reading:
            example = '{"normal": 0.7, "crowded": 0.3}'
            mend = "; to weigh a measurement, give a model" if isinstance(reading, Real) else ""
            raise InputError(
                f"expected scores by name, such as {example}, not {quote(reading)}{mend}"
            )
        return partial(_scored, model, dict(reading))

    return weigh


def by_own_model(model: OwnModel) -> Weigh:
    logits = Scores(input="logits")

    def weigh(reading: object) -> Evidence:
        if not isinstance(scores := model(reading), Mapping) or not scores:
            raise InputError(
                f"the model must return a log-likelihood for each name, not {quote(scores)}"
            )
        return partial(_scored, logits, dict(scores))

    return weigh


def by_scenario(agent: Agent, model: Model, hypotheses: Hypotheses) -> Weigh:
    """A reading is the model's observation: one value, a list of them, or the same by name.

    Scores under the names of the hypotheses are taken as such, whatever the model.
    """
    scores = model if isinstance(model, Scores) else Scores()
    width = model.columns(len(hypotheses))
    categories = Names("categories", model.names) if isinstance(model, Categorical) else None

    def own_evidence(reading: object) -> Floats:
        if isinstance(reading, Mapping):
            given = {fold(key): value for key, value in reading.items()}
            if agent.columns and given.keys() >= set(map(fold, agent.columns)):
                reading = [given[fold(column)] for column in agent.columns]
            elif agent.columns and given.keys().isdisjoint(map(fold, hypotheses)):
                keys = listing(map(str, reading))
                raise InputError(f"expected the keys {listing(agent.columns)}, not {keys}")
            else:
                return _scored(scores, reading, hypotheses)
        values = reading.tolist() if isinstance(reading, np.ndarray) else reading
        values = list(values) if isinstance(values, list | tuple) else [values]
        if len(values) != width:
            raise InputError(f"the model reads {width} at a time, not {len(values)}")
        return _weighed(model, [categories.index(*values)] if categories else values)

    def weigh(reading: object) -> Evidence:
        evidence = own_evidence(reading)
        return lambda fleet: (
            evidence if fleet == hypotheses else evidence[order_of(hypotheses, fleet)]
        )

    return weigh


def _scored(model: Scores, reading: Mapping[Any, Any], hypotheses: Hypotheses) -> Floats:
    if all(name in reading for name in hypotheses):
        return _weighed(model, [reading[name] for name in hypotheses])
    given = {fold(key): value for key, value in reading.items()}
    if not all(fold(name) in given for name in hypotheses):
        raise MismatchError(
            f"the scores are for {listing(map(str, reading))}, "
            f"but the fleet's hypotheses are {listing(hypotheses)}"
        )
    return _weighed(model, [given[fold(name)] for name in hypotheses])


def _weighed(model: Model, values: list[Any]) -> Floats:
    ruled_out = -math.inf if isinstance(model, Scores) and model.input == "logits" else None
    observation = np.array([[_number(value, also=ruled_out) for value in values]])
    wrong, expected = model.rejects(observation)
    if wrong.any():
        raise InputError(f"{observation[wrong][0]:g} is not {expected}")
    evidence: Floats = model.evidence(observation)[0]
    return evidence


def _number(value: Any, also: float | None) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not (math.isfinite(number) or number == also):
        raise InputError(f"{quote(value)} is not a finite number")
    return number
