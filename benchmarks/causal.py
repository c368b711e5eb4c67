"""From a CSV of 100,000 rows to a causal effect, in one process, beside pyAgrum on the same file.

The variables form a chain, and the query is the effect of the first on the last, so all are needed.
The first three are a front door, X -> M -> Y with X <-> Y, which keeps pyAgrum on its quick route.
"""

import json
import subprocess
from functools import partial

import numpy as np

import fleetfuse
from benchmarks.harness import compare, medians, peer, timed

ROWS = 100_000
LABELS = {"digits": ("0", "1"), "words": ("off", "on")}


def draw(count, confounded):
    """(rows, variables). Each mostly follows the one before, so the effect reaches the last."""
    random = np.random.default_rng(count)
    hidden = {}
    for pair in confounded:
        hidden |= dict.fromkeys(pair, random.random(ROWS) < 0.5)
    columns = [hidden[0] ^ (random.random(ROWS) < 0.3)]
    for n in range(1, count):
        cause = 0.8 * columns[-1] + 0.2 * hidden[n] if n in hidden else columns[-1]
        noise = 0.1 if n == 1 else 0.005
        columns.append(random.random(ROWS) < noise + (1 - 2 * noise) * cause)
    return np.column_stack(columns)


def write_csv(path, names, rows, labels):
    with path.open("w", encoding="utf-8") as file:
        print(",".join(names), file=file)
        file.writelines(",".join([labels[cell] for cell in row.tolist()]) + "\n" for row in rows)


def ours(path, names, confounded, labels, replicates=0):
    diagram = [" -> ".join(names), *(f"{names[a]} <-> {names[b]}" for a, b in confounded)]
    party = {"name": "all", "diagram": "; ".join(diagram), "data": path}
    query = {"outcome": names[-1], "do": {names[0]: labels[1]}}
    return fleetfuse.identify(party, **query, replicates=replicates).distribution[1].p


def theirs(*case):
    """The probability, and the seconds."""
    command = peer("pyagrum_query", json.dumps(case, default=str))
    return [float(word) for word in subprocess.check_output(command).split()]


def cases(path, count, confounded):
    """Writes the file in each spelling in turn, and gives the arguments for it."""
    names, rows = [f"V{n}" for n in range(count)], draw(count, confounded)
    for spelling, labels in LABELS.items():
        write_csv(path, names, rows, labels)
        yield f"Causal query, {count} variables in {spelling}", (path, names, confounded, labels)


def main(folder):
    path = folder / "rows.csv"
    for count in (13, 30, 100):
        for title, case in cases(path, count, [(0, 2)]):
            np.testing.assert_allclose(ours(*case), theirs(*case)[0], atol=1e-6)
            jobs = {"fleetfuse": timed(ours, *case), "pyAgrum": lambda case=case: theirs(*case)[1]}
            compare(title, "s", medians(jobs))
    for title, case in cases(path, 300, [(n, n + 2) for n in range(0, 300, 3)]):
        jobs = {"fleetfuse": ours, "with intervals": partial(ours, replicates=1000)}
        times = medians({name: timed(job, *case) for name, job in jobs.items()})
        compare(f"{title}, 100 front doors", "s", times)
