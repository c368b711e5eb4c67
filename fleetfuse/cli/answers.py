"""A causal query's answer on the terminal."""

from causal_parties import Answer, Difference, Probability
from causal_parties.query import spelt
from fleetfuse.cli.terminal import say, table


def print_answer(answer: Answer) -> None:
    say(f"{answer.query}: {answer.status}", style="bold")
    if answer.reason:
        say()
        say(f"{answer.reason[0].upper()}{answer.reason[1:]}.")
    if answer.formula:
        say()
        say(f"= {answer.formula}", wrap=False)
    if answer.distribution:
        columns = {"": [spelt(cell.values) for cell in answer.distribution]}
        columns |= _columns("p", [(cell.p, cell) for cell in answer.distribution], "")
        table(list(columns), zip(*columns.values(), strict=True))
    if answer.contrast:
        say()
        say(f"Against {answer.versus_query}:", style="bold")
        columns = {"": [spelt(cell.values) for cell in answer.versus]}
        columns["p"] = [f"{cell.p:.4f}" for cell in answer.versus]
        columns |= _columns("difference", [(c.difference, c) for c in answer.contrast], "+")
        table(list(columns), zip(*columns.values(), strict=True))
    for note in answer.notes:
        say()
        say(note)


def _columns(
    title: str, cells: list[tuple[float, Probability | Difference]], sign: str
) -> dict[str, list[str]]:
    columns = {title: [f"{number:{sign}.4f}" for number, _ in cells]}
    if cells[0][1].low is not None:
        columns["95% interval"] = [f"{c.low:{sign}.4f} to {c.high:{sign}.4f}" for _, c in cells]
    return columns
