"""A fitted scenario as a commented TOML file."""

from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.items import Table

from impact_analysis.fit.fitting import Fit

_NOTES = {
    "label": "the column that holds the truth; a run can do without it",
    "training_rows": "for each hypothesis",
    "forgetting": "the share of old evidence dropped in each round",
    "weight": "relative to the others",
    "availability": "the share of training rows with a value",
    "cap": "the most that one observation counts, in nats",
    "prior": "the labels' frequencies; change it if the classifier was trained on others",
}


def as_toml(fit: Fit) -> str:
    document = tomlkit.document()
    for line in (
        f"Fitted by `fleetfuse fit`. Accuracy on held-out training rows: {fit.accuracy:.3f}.",
        "Stream a recording through it with `fleetfuse run THIS_FILE --data CSV`.",
        "",
        "A model has an entry or a row for each hypothesis, and a row has a value for each column.",
        "`informativeness` is the mean evidence in the training rows, in nats, for the true state",
        "(row) against each hypothesis. The theory uses it.",
    ):
        document.add(tomlkit.comment(line))
    document.add(tomlkit.nl())
    document.update(_table({key: value for key, value in fit.scenario.items() if key != "agents"}))
    document.add(tomlkit.nl())
    agents = tomlkit.aot()
    for agent in fit.scenario["agents"]:
        agents.append(_table(agent))
    document["agents"] = agents
    return tomlkit.dumps(document).rstrip() + "\n"


def _table(entries: Mapping[str, Any]) -> Table:
    table = tomlkit.table()
    for key, value in entries.items():
        if isinstance(value, Mapping):
            table[key] = _table(value)
            continue
        item = tomlkit.item(value)
        if isinstance(value, list | tuple) and isinstance(value[0], list | tuple):
            item.multiline(True)
        if key in _NOTES:
            item.comment(_NOTES[key])
        table[key] = item
    return table
