"""Causal models whose truth needs no theory, and the parties that hold parts of them.

Each bidirected edge is an explicit hidden variable. The truth under an intervention is the full
joint table with the treated variables' mechanisms deleted.
"""

import csv
from dataclasses import dataclass, field
from itertools import combinations, product

import numpy as np

import fleetfuse
from causal_parties.dagitty import parse
from tests.support.cli import write_toml


@dataclass
class Model:
    sizes: dict
    arrows: list
    confounded: list
    mechanisms: dict = field(default_factory=dict)

    @classmethod
    def draw(cls, random, arrows, confounded=(), sizes=None, zeros=0.0):
        """`zeros` is the chance that a mechanism rules a value out."""
        sizes = sizes or dict.fromkeys(sorted({v for e in [*arrows, *confounded] for v in e}), 2)
        model = cls(sizes, [*map(tuple, arrows)], [*map(tuple, confounded)])
        everything = sizes | dict.fromkeys(model.confounded, 2)
        for v, size in everything.items():
            causes = [a for a, b in model.arrows if b == v] + [
                e for e in model.confounded if v in e
            ]
            shape = [everything[cause] for cause in causes]
            table = random.dirichlet([0.7] * size, shape) + 0.05
            table[(random.random(table.shape) < zeros) & (table < table.max(-1, keepdims=True))] = 0
            model.mechanisms[v] = [*causes, v], table / table.sum(-1, keepdims=True)
        return model

    def joint(self, variables, do=()):
        number = {v: n for n, v in enumerate(self.mechanisms)}
        operands = []
        for v, (axes, table) in self.mechanisms.items():
            if v in do:
                axes, table = [v], np.eye(self.sizes[v])[do[v]]
            operands += [table, [number[axis] for axis in axes]]
        return np.einsum(*operands, [number[v] for v in variables])

    def truth(self, outcome, do, given=None):
        """Flat, in the order of an answer's cells. None if the evidence is impossible."""
        given = given or {}
        table = self.joint([*given, *outcome], do)[tuple(given.values())].ravel()
        return table / table.sum() if table.sum() else None

    def diagram(self, variables):
        edges = [(e, " -> ") for e in self.arrows] + [(e, " <-> ") for e in self.confounded]
        within = [mark.join(edge) for edge, mark in edges if set(edge) <= set(variables)]
        return f"dag {{ {'; '.join([*variables, *within])} }}"

    def parties(self, holdings=None, links=(), random=None, rows=1e9):
        """With exact counts, or with `random` a sample of so many rows for each party."""
        holdings = holdings or {"alone": list(self.sizes)}
        tables = []
        for name, variables in holdings.items():
            exact = self.joint(variables).ravel()
            counts = exact * rows if random is None else random.multinomial(rows, exact)
            cells = np.indices([self.sizes[v] for v in variables]).reshape(len(variables), -1)
            others = [b if a == name else a for a, b in links if name in (a, b)]
            tables.append(
                {
                    "name": name,
                    "diagram": self.diagram(variables),
                    "data": dict(zip(variables, cells, strict=True)) | {"n": counts},
                    "weight": "n",
                    "queryable": variables,
                    "shares": {o: [v for v in variables if v in holdings[o]] for o in others},
                }
            )
        return tables


@dataclass
class Case:
    model: Model
    holdings: dict
    links: list
    query: dict

    def parties(self, **sampling):
        return self.model.parties(self.holdings, self.links, **sampling)

    def is_covered(self):
        """Whether each c-component of the query's ancestors fits in a party with its parents."""
        arrows, ancestors = self.model.arrows, {*self.query["outcome"], *self.query["given"]}
        for _ in self.model.sizes:
            ancestors |= {a for a, b in arrows if b in ancestors}
        groups = {v: {v} for v in ancestors}
        for a, b in self.model.confounded:
            if {a, b} <= ancestors:
                groups |= dict.fromkeys(merged := groups[a] | groups[b], merged)
        families = [group | {a for a, b in arrows if b in group} for group in groups.values()]
        return all(any(f <= set(held) for held in self.holdings.values()) for f in families)


def random_case(seed, zeros=0.0):
    """One to four parties, and a main path that crosses between them."""
    random = np.random.default_rng(seed)

    def pick(choices, count=1):
        return [choices[n] for n in random.permutation(len(choices))[:count]]

    names = [f"p{n}" for n in range(1 + seed % 4)]
    links = [(*pick(names[:n]), names[n]) for n in range(1, len(names))]
    winding = random.random() < 0.5  # private and shared variables alternate, with few short cuts
    order = [f"V{n}" for n in random.permutation(random.integers(8 if winding else 5, 11))]
    along, across = (1, 0.05) if winding else (0.85, 0.2)
    holdings, homes, arrows = {name: [] for name in names}, {}, []
    home = names[0]
    for place, v in enumerate(order):
        homes[v] = home
        earlier = holdings[home]
        arrows += [
            (u, v)
            for u in earlier
            if random.random() < (along if u == order[place - 1] else across)
        ]
        holders = [home]
        for chance in (place % 2 if winding else 0.6, 0.2):
            further = [b for link in links for a, b in (link, link[::-1]) if a == holders[-1]]
            if (further := [p for p in further if p not in holders]) and random.random() < chance:
                holders += pick(further)
            else:
                break
        for holder in holders:
            holdings[holder].append(v)
        home = holders[-1]
    for name in names:
        holdings[name] = holdings[name] or [f"W{name}"]
    together = [e for e in combinations(order, 2) if any({*e} <= {*h} for h in holdings.values())]
    confounded = pick([e for e in together if homes[e[0]] == homes[e[1]]], random.integers(0, 5))
    if random.random() < 0.15:  # these may break the cover condition
        arrows = sorted({*arrows, *pick(together)})
        confounded = sorted({*confounded, *pick(together)})
    sizes = {v: 3 if random.random() < 0.15 else 2 for held in holdings.values() for v in held}

    outcome = [order[-1], *pick(order[:-1], int(random.random() < 0.25))]
    rest = pick([v for v in order if v not in outcome], len(order))
    treated, given = rest[: random.integers(1, 3)], rest[2 : 2 + random.choice([0, 0, 1, 2])]
    query = {
        "outcome": outcome,
        "do": {v: int(random.integers(sizes[v])) for v in treated},
        "given": {v: int(random.integers(sizes[v])) for v in given},
    }
    asker_first = {name: holdings[name] for name in pick(names, len(names))}
    return Case(Model.draw(random, arrows, confounded, sizes, zeros), asker_first, links, query)


def numbers(answer):
    assert answer.status == "identified", answer.reason
    return [cell.p for cell in answer.distribution]


def estimate(parties, **query):
    return fleetfuse.identify(parties, replicates=0, **query)


def party(name, diagram, rows=None, **keys):
    """A party whose `rows` are "A B: 00 01 11", or else ten of each combination of 0 and 1."""
    if rows is None:
        variables = sorted(parse(diagram).variables)
        cells = list(product("01", repeat=len(variables))) * 10
    else:
        variables, cells = (part.split() for part in rows.split(":"))
    data = dict(zip(variables, zip(*cells, strict=True), strict=True))
    return {"name": name, "diagram": diagram, "data": data} | keys


def write_parties(folder, parties):
    files = []
    for table in parties:
        with (folder / f"{table['name']}.csv").open("w", newline="", encoding="utf-8") as file:
            columns = [np.asarray(column).tolist() for column in table["data"].values()]
            csv.writer(file).writerows([table["data"], *zip(*columns, strict=True)])
        on_disk = table | {"data": f"{table['name']}.csv"}
        files.append(write_toml(folder / f"{table['name']}.toml", on_disk))
    return files
