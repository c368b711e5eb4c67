"""Reading a diagram from dagitty text.

    graph      [strict] dag [NAME] { statement* }    or the statements alone
    statement  NAME = VALUE  |  group (ARROW group)* [ [attribute, ...] ]
    group      NAME  |  { statement* }

Whatever could change the meaning and is not understood is refused. Latent variables are projected
out: a path through them becomes an arrow, and a common cause among them a bidirected edge.
"""

import re
from graphlib import CycleError, TopologicalSorter
from itertools import product
from typing import Literal, NamedTuple, NoReturn

from causal_parties.diagram import Diagram, Edge, reached
from fusion_core.errors import InputError, quote
from fusion_core.scenario.names import check_distinct, check_name

MAX_VARIABLES = 5_000
MAX_EDGES = 100_000
_MAX_NESTING = 20

_TOKEN = re.compile(
    r"""(?P<space>[\s;,]+) | "(?P<quoted>(?:[^"\\\n]|\\.)*)"
    | (?P<number>-?[\d.]+[eE][-+]\d+|-[\d.]+) | (?P<word>[\w.]+)
    | (?P<mark><->|->(?!>)|<-(?![-@])|[{}\[\]=]) | (?P<other>[-<>@]+|.)""",
    re.VERBOSE,
)
_ARROWS = ("->", "<-", "<->")
_LATENT = {"latent", "unobserved", "l", "u"}
# The query says what is treated and what is asked, so dagitty's own roles mean nothing here.
_ROLES = {"exposure", "source", "e", "outcome", "target", "o", "adjusted", "a"}
_DRAWING = {"pos", "label", "bb"}
_OTHER_GRAPHS = {"pdag", "mag", "pag", "graph"}


class _Token(NamedTuple):
    kind: str
    text: str
    line: int
    after_comma: bool = False


def parse(text: str) -> Diagram:
    """The diagram over the observed variables."""
    parser = _Parser(text)
    parser.graph()
    for name in parser.variables:
        check_name(name)
    check_distinct("variables", parser.variables)
    whole = Diagram.of(parser.variables, parser.arrows, parser.confounded)
    try:
        TopologicalSorter(whole.parents).prepare()
    except CycleError as error:
        cycle = " -> ".join(map(quote, error.args[1][:12]))
        raise InputError(f"the arrows form a cycle: {cycle}") from None
    if not whole.variables - parser.latent:
        raise InputError("it has no observed variable; write for example dag { X -> Y }")
    return _without(parser.latent, whole) if parser.latent else whole


def _without(latent: set[str], whole: Diagram) -> Diagram:
    """The latent projection."""
    observed = whole.variables - latent
    arrows: list[Edge] = []
    moves: dict[str, list[str]] = {variable: [] for variable in whole.parents}
    for variable in observed:
        behind = reached([variable], whole.parents, latent)
        causes = {cause for v in behind for cause in whole.parents[v]} - latent
        arrows += [(cause, variable) for cause in causes]
        _check_edges(len(arrows))
        for source in behind:
            moves[source].append(variable)
    confounded: set[Edge] = set()
    for left, right in [*whole.confounded(whole.variables), *((v, v) for v in latent)]:
        for one, other in product(moves[left], moves[right]):
            if one != other:
                confounded.add((min(one, other), max(one, other)))
                _check_edges(len(arrows) + len(confounded))
    return Diagram.of(observed, arrows, confounded)


def _check_edges(count: int) -> None:
    if count > MAX_EDGES:
        raise InputError(f"it has more than the limit of {MAX_EDGES:,} edges")


def _tokens(text: str) -> list[_Token]:
    tokens: list[_Token] = []
    line, comma = 1, False
    for match in _TOKEN.finditer(text):
        kind = str(match.lastgroup)
        is_value = bool(tokens) and tokens[-1].kind == "="
        if kind == "other" or (kind == "number" and not is_value):
            raise InputError(
                f"line {line}: {quote(match[0])} is not supported; the edges are ->, <- and <->, "
                "and a name with other characters than letters, digits, _ and . needs quotes"
            )
        if kind == "quoted":
            tokens.append(_Token("name", re.sub(r"\\(.)", r"\1", match[kind]).strip(), line, comma))
        elif kind != "space":
            tokens.append(_Token(match[0] if kind == "mark" else "name", match[0], line, comma))
        comma = kind == "space" and "," in match[0]
        line += match[0].count("\n")
    return [*tokens, _Token("end", "", line)]


class _Parser:
    def __init__(self, text: str) -> None:
        self._pending = _tokens(text)[::-1]
        self.variables: set[str] = set()
        self.latent: set[str] = set()
        self.arrows: list[Edge] = []
        self.confounded: list[Edge] = []

    def graph(self) -> None:
        head = [token.text.casefold() for token in self._pending[:-5:-1]]
        words = head[: head.index("{")] if "{" in head else []
        kind = next((word for word in words if word != "strict"), None)
        if kind in _OTHER_GRAPHS and not set(words) & set(_ARROWS):
            self._refuse(f"a {kind} is not supported; write a dag")
        if kind in ("dag", "digraph") and not set(words) & set(_ARROWS):
            del self._pending[-len(words) :]
            self._group(0)
            self._take("end", "the end of the diagram")
        else:
            self._statements("end", 0)

    def _statements(self, closer: str, depth: int) -> list[str]:
        members: list[str] = []
        previous = None
        while not self._skip(closer):
            if self._pending[-1].kind == "name" and self._pending[-2].kind == "=":
                self._attribute(_DRAWING)
                continue
            first = self._pending[-1]
            found, form = self._chain(depth)
            # Read as two statements, "A, B -> C" would lose the edge from A without a word.
            if first.after_comma and {previous, form} == {"names", "edges"}:
                raise InputError(
                    f"line {first.line}: a comma stands between a lone variable and an edge; "
                    "write { A B } -> C for several edges, or part two statements with ;"
                )
            members += found
            previous = form
        return members

    def _chain(self, depth: int) -> tuple[list[str], Literal["names", "attributes", "edges"]]:
        """One statement's variables, and the most that it gives them."""
        left = self._group(depth)
        members, has_edges = list(left), False
        while (arrow := self._pending[-1].kind) in _ARROWS:
            self._pending.pop()
            right, has_edges = self._group(depth), True
            if not left or not right:
                self._refuse(f"{arrow} has an empty group at one end")
            if looped := set(left) & set(right):
                self._refuse(f"{quote(min(looped))} has an edge to itself")
            _check_edges(len(self.arrows) + len(self.confounded) + len(left) * len(right))
            edges = product(right, left) if arrow == "<-" else product(left, right)
            (self.confounded if arrow == "<->" else self.arrows).extend(edges)
            members += (left := right)
        known = _DRAWING | ({"beta"} if has_edges else _ROLES | _LATENT)
        has_attributes = self._pending[-1].kind == "["
        while self._skip("["):
            while not self._skip("]"):
                if self._attribute(known) in _LATENT:
                    self.latent.update(members)
        return members, "edges" if has_edges else "attributes" if has_attributes else "names"

    def _group(self, depth: int) -> list[str]:
        if self._skip("{"):
            if depth > _MAX_NESTING:
                self._refuse(f"braces are nested more than {_MAX_NESTING} deep")
            return sorted(set(self._statements("}", depth + 1)))
        name = self._take("name", "a variable or a closing }" if depth else "a variable")
        if depth == 0 and self._pending[-1].kind == "{":
            self._refuse(f"{quote(name)} is not a kind of graph; write dag {{ ... }}")
        self.variables.add(name)
        if len(self.variables) > MAX_VARIABLES:
            raise InputError(f"it has more than the limit of {MAX_VARIABLES:,} variables")
        return [name]

    def _attribute(self, known: set[str]) -> str:
        key = self._take("name", "an attribute or a closing ]").casefold()
        if key not in known:
            self._refuse(f"the attribute {quote(key)} is not supported here")
        if self._skip("="):
            if key in _LATENT:
                self._refuse(f"{key} takes no value; write [{key}], or leave it out")
            self._take("name", "a value")
        return key

    def _skip(self, kind: str) -> bool:
        found = self._pending[-1].kind == kind
        if found:
            self._pending.pop()
        return found

    def _take(self, kind: str, expected: str) -> str:
        token = self._pending[-1]
        if not self._skip(kind):
            found = "the end" if token.kind == "end" else quote(token.text)
            self._refuse(f"expected {expected}, but found {found}")
        return token.text

    def _refuse(self, reason: str) -> NoReturn:
        raise InputError(f"line {self._pending[-1].line}: {reason}")
