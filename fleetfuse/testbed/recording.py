"""A CSV, read once and checked against a scenario, as each agent's observations."""

import logging
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from fusion_core import tables
from fusion_core.arrays import Floats, Ints
from fusion_core.errors import located, quote
from fusion_core.models import Categorical, Model, Scores
from fusion_core.scenario import Agent, Scenario
from fusion_core.scenario.names import fold
from fusion_core.spans import Span

logger = logging.getLogger("fleetfuse")


@dataclass(frozen=True)
class Recording:
    scenario: Scenario
    """With a round for each row, and with every agent's columns named."""
    observations: dict[str, Floats]
    labels: Ints | None


def read_recording(
    path: Path,
    scenario: Scenario,
    rows: Span,
    *,
    most_rounds: int | None,
    label_required: bool,
) -> Recording:
    fleet = [(_with_columns(a, a.model, scenario), a.model) for a in scenario.agents if a.model]
    label = scenario.label
    expected = [column for agent, _ in fleet for column in agent.columns]
    with tables.open_table(path, [*filter(None, [label]), *expected]) as table:
        if label is not None and label not in table and not label_required:
            logger.warning("%s has no column %s, so the run has no labels", path, quote(label))
            label = None
        numbers: list[str] = []
        texts = [] if label is None else [label]
        for agent, model in fleet:
            with located(f"agent {quote(agent.name)}"):
                for column in agent.columns:
                    table.position(column)
            (texts if isinstance(model, Categorical) else numbers).extend(agent.columns)
        scores = [c for agent, model in fleet if isinstance(model, Scores) for c in agent.columns]
        # An empty row is a round with everyone absent, unless it should have had a time or a label.
        only_readings = set(map(fold, table.names)) <= set(map(fold, expected))
        columns = tables.read_columns(
            table,
            rows,
            numbers=numbers,
            texts=texts,
            scores=scores,
            keep_gaps=only_readings,
            most=most_rounds,
        )
        observations = {
            agent.name: tables.observations(columns, agent.columns, model) for agent, model in fleet
        }
        labels = None
        if label is not None:
            labels = tables.labels(columns, label, scenario.hypotheses)
    rounds = len(columns.lines)
    if most_rounds is not None and rounds < most_rounds:
        logger.warning("%s has only %d rows, so the run has as many rounds", path, rounds)
    agents = tuple(agent for agent, _ in fleet)
    return Recording(replace(scenario, agents=agents, rounds=rounds), observations, labels)


def _with_columns(agent: Agent, model: Model, scenario: Scenario) -> Agent:
    """Unless told otherwise, an agent reads NAME, NAME.1, NAME.2 …, or NAME.HYPOTHESIS."""
    width = model.columns(len(scenario.hypotheses))
    if isinstance(model, Scores):
        default = [f"{agent.name}.{hypothesis}" for hypothesis in scenario.hypotheses]
    else:
        default = [agent.name] if width == 1 else [f"{agent.name}.{n + 1}" for n in range(width)]
    return replace(agent, columns=agent.columns or tuple(default))
