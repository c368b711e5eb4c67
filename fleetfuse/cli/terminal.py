"""Tables and paragraphs on standard output. Users' names stay text: markup is off."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table


def plain_console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    return console


def say(text: str = "", *, style: str | None = None, wrap: bool = True) -> None:
    console = plain_console()
    lines = textwrap.fill(text, min(console.width, 100), break_on_hyphens=False) if wrap else text
    console.print(lines, style=style, soft_wrap=True)


def table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column holds names, and the others numbers."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for position, title in enumerate(titles):
        grid.add_column(title, justify="right" if position else "left", overflow="fold")
    for row in rows:
        grid.add_row(*row)
    say()
    plain_console().print(grid)


def fitted(columns: Mapping[str, list[str]], expendable: Iterable[str]) -> dict[str, list[str]]:
    """The columns, less as many of the expendable ones as a narrow terminal has no room for."""
    kept = dict(columns)
    for title in expendable:
        if (
            sum(2 + max(map(len, [t, *cells])) for t, cells in kept.items()) - 2
            > plain_console().width
        ):
            kept.pop(title, None)
    return kept
