"""A scenario, such as a fitted one, as a commented TOML file."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
import tomlkit
from tomlkit.items import AoT, Table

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
    heading = (
        f"Fitted by `fleetfuse fit`. Accuracy on held-out training rows: {fit.accuracy:.3f}.",
        "Stream a recording through it with `fleetfuse run THIS_FILE --data CSV`.",
        "",
        "A model has an entry or a row for each hypothesis, and a row has a value for each column.",
        "`informativeness` is the mean evidence in the training rows, in nats, for the true state",
        "(row) against each hypothesis. The theory uses it.",
    )
    return scenario_text(fit.scenario, heading)


def scenario_text(scenario: Mapping[str, Any], heading: Iterable[str]) -> str:
    """Any scenario's keys, under some lines of comment."""
    keys = msgspec.to_builtins(scenario, enc_hook=_plain)
    document = tomlkit.document()
    for line in heading:
        document.add(tomlkit.comment(line))
    document.add(tomlkit.nl())
    document.update(_table({key: value for key, value in keys.items() if not _holds_tables(value)}))
    for key, value in keys.items():
        if _holds_tables(value):
            document.add(tomlkit.nl())
            document[key] = AoT([_table(entry) for entry in value])
    return tomlkit.dumps(document).rstrip() + "\n"


def _plain(value: Any) -> Any:
    """For what a Python caller may put in a scenario: any mapping, and NumPy's types."""
    return dict(value) if isinstance(value, Mapping) else value.tolist()


def _holds_tables(value: object) -> bool:
    return isinstance(value, list | tuple) and any(isinstance(entry, Mapping) for entry in value)


def _table(entries: Mapping[str, Any]) -> Table:
    table = tomlkit.table()
    for key, value in entries.items():
        if value is None:
            continue
        if isinstance(value, Mapping):
            table[key] = _table(value)
            continue
        if _holds_tables(value):
            table[key] = AoT([_table(entry) for entry in value])
            continue
        item = tomlkit.item(value)
        if isinstance(value, list | tuple) and value and isinstance(value[0], list | tuple):
            item.multiline(True)
        if key in _NOTES:
            item.comment(_NOTES[key])
        table[key] = item
    return table
