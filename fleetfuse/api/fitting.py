"""Learning a scenario from a labelled recording."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from fleetfuse.api import FilePath, several
from fusion_core.errors import InputError
from fusion_core.files import check_writable, create_text
from fusion_core.spans import Span
from impact_analysis import fit as fitting


def fit(
    data: FilePath,
    *,
    label: str,
    agents: Mapping[str, str | Sequence[str]],
    models: Mapping[str, str] | None = None,
    rows: str | None = None,
    forgetting: float | None = None,
    out: FilePath | None = None,
    force: bool = False,
) -> fitting.Fit:
    """Learn each agent's model, the weights and the forgetting from the `rows` of a CSV.

    `agents` maps each name to its columns, which may be patterns such as "S1_*". An agent's model
    is Gaussian, unless `models` maps its name to "categorical", "poisson", "scores" or "logits".
    A given `forgetting` is kept. With `out`, the scenario is also written there.
    """
    if out is not None:
        if Path(out).resolve() == Path(data).resolve():
            raise InputError(f"{out}: this is the recording itself; choose another name")
        check_writable(Path(out), force=force)
    columns = {name: several(each) for name, each in agents.items()}
    result = fitting.fit(
        Path(data), label, columns, models or {}, Span.parse("rows", rows), forgetting
    )
    if out is not None:
        with create_text(Path(out), force=force) as file:
            file.write(fitting.as_toml(result))
    return result
