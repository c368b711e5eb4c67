"""A causal effect from a CSV with pyAgrum.

Run: python pyagrum_query.py CASE, where CASE is the JSON of `effect`'s arguments. It prints the
probability, and the seconds that a second, warm call took.
"""

import json
import sys
import time
from itertools import pairwise

import pyagrum


def effect(path, names, confounded, labels):
    pairs = [(names[a], names[b]) for a, b in confounded]
    template = pyagrum.BayesNet()
    for name in names:
        template.add(pyagrum.LabelizedVariable(name, name, list(labels)))
    template.addArcs([*pairwise(names), *pairs])
    network = pyagrum.BNLearner(path, template).learnParameters(template.dag())
    causal = pyagrum.CausalModel(network, [(f"U{n}", pair) for n, pair in enumerate(pairs)])
    _, table, _ = pyagrum.causalImpact(causal, on=names[-1], doing=names[0])
    return table[{names[0]: 1, names[-1]: 1}]


if __name__ == "__main__":
    case = json.loads(sys.argv[1])
    effect(*case)
    start = time.perf_counter()
    print(effect(*case), time.perf_counter() - start)
