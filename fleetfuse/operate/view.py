"""A fleet's status, drawn for a terminal. Users' names stay text."""

from rich.cells import cell_len, set_cell_size
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from fusion_core.control import AgentStatus, Status
from fusion_core.errors import listing
from impact_analysis.wording import message_counts

_MOST_HYPOTHESES = 6
_BAR = 30
_TITLES = ("agent", "heard", "spoke", "fused", "late", "delay", "state")
_LONG_SILENCE = 10  # periods, and no fewer seconds


def draw(status: Status, rows: int | None = None) -> RenderableType:
    """To fit so many rows, it shows the agents that need attention first."""
    above: list[RenderableType] = [_text(_headline(status), "bold"), _beliefs(status)]
    below = [_text(line, style) for line, style in _remarks(status)]
    agents = status.agents
    room = len(agents)
    if rows is not None:
        room = max(rows - 7 - min(len(status.latest.belief), _MOST_HYPOTHESES) - 2 * len(below), 3)
    if len(agents) > room:
        urgent = sorted(agents, key=lambda a: list(_marks(a, status).values()), reverse=True)
        agents, absent = urgent[:room], sum(_marks(a, status)["absent"] for a in urgent[room:])
        below.insert(0, _text(f"and {len(urgent) - room:,} more, {absent:,} of them absent", "dim"))
    return Group(*above, Text(), _agents(agents, status), Text(), *below)


def _headline(status: Status) -> str:
    rules = f"{status.protocol} protocol, a round every {status.period:g} s"
    rules += ", guard on" if status.guard else ""
    if status.stage == "gathering":
        return f"Waiting for agents before round 1; {rules}"
    return f"Round {status.latest.round:,}: {status.latest.decision or 'tied'}; {rules}"


def _beliefs(status: Status) -> Table:
    belief = status.latest.belief
    shown = set(sorted(belief, key=belief.__getitem__, reverse=True)[:_MOST_HYPOTHESES])
    grid = Table.grid(padding=(0, 1))
    for name in (name for name in belief if name in shown):
        filled = round(min(max(belief[name], 0), 1) * _BAR)
        bar = Text.assemble(("█" * filled, "cyan"), ("·" * (_BAR - filled), "dim"))
        grid.add_row(_text(name), bar, f"{belief[name]:6.1%}")
    return grid


def _agents(agents: list[AgentStatus], status: Status) -> Text:
    """Laid out here, since a rich table of a large fleet takes seconds."""
    rows = [_TITLES, *(_row(agent, status) for agent in agents)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines: list[Text] = []
    for name, *numbers, state in rows:
        cells = [set_cell_size(name, widths[0]), *map(str.rjust, numbers, widths[1:]), ""]
        lines.append(Text.assemble("  ".join(cells), (state, "yellow" if lines else "")))
    lines[0].stylize("bold")
    lines.insert(1, Text("─" * (sum(widths) + 2 * (len(widths) - 1))))
    return Text("\n", no_wrap=True, overflow="ellipsis").join(lines)


def _row(agent: AgentStatus, status: Status) -> tuple[str, ...]:
    return (
        _printable(_shortened(agent.name)),
        "never" if agent.silent_for is None else f"{agent.silent_for:,.0f} s ago",
        f"{agent.participation:.0%}",
        f"{agent.fused:,}",
        f"{agent.late:,}",
        "-" if agent.delay is None else f"{1000 * agent.delay:,.0f} ms",
        ", ".join(word for word, holds in _marks(agent, status).items() if holds),
    )


def _marks(agent: AgentStatus, status: Status) -> dict[str, bool]:
    """The most urgent first."""
    long = _LONG_SILENCE * max(status.period, 1)
    return {
        "conflict": agent.conflict,
        "set aside": agent.aside,
        "pinned": agent.pinned,
        "often late": agent.struggling,
        "absent": agent.silent_for is None or agent.silent_for > long,
    }


def _shortened(name: str) -> str:
    """The end stays, since that is where the members of a group differ."""
    return name if len(name) <= 24 else f"{name[:14]}…{name[-9:]}"


def _remarks(status: Status) -> list[tuple[str, str]]:
    remarks = [(f"Messages since the server started: {message_counts(status.messages)}", "")]
    if status.suggested_period is not None:
        names = listing((agent.name for agent in status.agents if agent.struggling), most=3)
        advice = f"Often past the deadline: {names}. Try --period {status.suggested_period:g}"
        remarks.append((advice, "yellow"))
    if twins := [agent.name for agent in status.agents if agent.conflict]:
        remarks.append((f"Two agents have used one name: {listing(twins, most=3)}", "yellow"))
    if status.strangers:
        remarks.append((f"Refused, not in the scenario: {listing(status.strangers)}", "yellow"))
    return remarks


def _text(words: str, style: str = "") -> Text:
    return Text(_printable(words), style)


def _printable(words: str) -> str:
    """What came over the network sends no control code to the terminal."""
    return "".join(c if c.isprintable() else "?" for c in words)
