"""Tables and paragraphs on standard output. Users' names stay text: markup is off."""

import textwrap
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table


def _console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = min(console.width, 100) if console.is_terminal else 100
    return console


def say(text: str = "", *, style: str | None = None, wrap: bool = True) -> None:
    console = _console()
    lines = textwrap.fill(text, console.width, break_on_hyphens=False) if wrap else text
    console.print(lines, style=style, soft_wrap=True)


def table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column holds names, and the others numbers."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for position, title in enumerate(titles):
        grid.add_column(title, justify="right" if position else "left", overflow="fold")
    for row in rows:
        grid.add_row(*row)
    say()
    _console().print(grid)
