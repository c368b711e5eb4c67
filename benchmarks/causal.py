"""From 100,000 rows to a causal effect, in one process: against pyAgrum, and at scale.

Run: python benchmarks/causal.py. It prints the least CPU time of five runs, imports left out.

The variables form a chain, and the query is the effect of the first on the last, so all are needed.
Against pyAgrum the first three are a front door, X -> M -> Y with X <-> Y, which keeps it on its
quick route. At 300 variables, 100 such doors stand in a row.
"""

import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyagrum

import fleetfuse

ROWS = 100_000


def model(count):
    """The variables in causal order, the arrows, and the confounded pairs."""
    names = [f"V{n}" for n in range(count)]
    doors = list(zip(names[::3], names[2::3], strict=False))
    return names, list(pairwise(names)), doors if count == 300 else doors[:1]


def draw(names, arrows, confounded):
    random = np.random.default_rng(len(names))
    causes = {name: [] for name in names}
    for pair in confounded:
        hidden = random.random(ROWS) < 0.5
        for name in pair:
            causes[name].append(hidden)
    columns = {}
    for name in names:
        causes[name] += [columns[cause] for cause, effect in arrows if effect == name]
        chance = 0.01 + 0.98 * np.mean(causes[name] or [0.5], axis=0)
        columns[name] = (random.random(ROWS) < chance).astype(np.uint8)
    return columns


def write_csv(path, columns):
    text = np.full((ROWS, 2 * len(columns)), ord(","), np.uint8)
    text[:, ::2] = np.column_stack(list(columns.values())) + ord("0")
    text[:, -1] = ord("\n")
    path.write_bytes(f"{','.join(columns)}\n".encode() + text.tobytes())


def ours(data, names, arrows, confounded, replicates=0):
    diagram = "; ".join([*map(" -> ".join, arrows), *map(" <-> ".join, confounded)])
    party = {"name": "all", "diagram": diagram, "data": data}
    answer = fleetfuse.identify(party, outcome=names[-1], do={names[0]: 1}, replicates=replicates)
    return answer.distribution[-1].p


def theirs(path, names, arrows, confounded):
    template = pyagrum.fastBN(";".join(map("->".join, arrows + confounded)))
    network = pyagrum.BNLearner(str(path), template).learnParameters(template.dag())
    causal = pyagrum.CausalModel(network, [("U", confounded[0])])
    _, table, _ = pyagrum.causalImpact(causal, on=names[-1], doing=names[0])
    return table[{names[0]: 1, names[-1]: 1}]


def show(title, function, *arguments):
    seconds = []
    for _ in range(5):
        start = time.process_time()
        p = function(*arguments)
        seconds.append(time.process_time() - start)
    print(f"  {title:32} {min(seconds):6.3f} s   p = {p:.6f}", flush=True)


def main(path):
    for count in (13, 30, 100, 300):
        shape = model(count)
        columns = draw(*shape)
        write_csv(path, columns)
        print(f"{count} variables")
        if count < 300:
            show("pyAgrum, from the CSV", theirs, path, *shape)
        show("from the CSV", ours, path, *shape)
        show("from arrays", ours, columns, *shape)
        show("from arrays, with intervals", ours, columns, *shape, 1000)
        path.write_bytes(path.read_bytes().replace(b",0", b",off").replace(b",1", b",on"))
        show("from a CSV of words", ours, path, *shape)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "data.csv"))
