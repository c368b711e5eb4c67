"""Draws the examples' data from known models, and prints the true answers.

Run: python examples/parties/generate.py [FOLDER]. Each party gets a sample of its own, as counts.

A model lists its variables in causal order, each with two values and the chance of the second as
a function of its causes. The truth comes from summing over every combination of values.
"""

import csv
import inspect
import sys
from collections import Counter
from itertools import product
from math import prod
from pathlib import Path

import numpy as np

# Drivers switch the assistant on in bad weather, when incidents are likelier anyway.
ROAD = {
    "weather": (("dry", "wet"), lambda: 0.35),
    "temper": (("calm", "hasty"), lambda: 0.3),  # nobody measures it
    "assist": (("off", "on"), lambda weather: 0.15 + 0.7 * weather),
    "braking": (("gentle", "harsh"), lambda assist, temper: 0.35 - 0.2 * assist + 0.4 * temper),
    "speed": (
        ("moderate", "high"),
        lambda assist, weather, temper: 0.5 - 0.3 * assist - 0.1 * weather + 0.3 * temper,
    ),
    "roadworks": (("none", "some"), lambda: 0.2),
    "incident": (
        ("no", "yes"),
        lambda speed, weather, roadworks: 0.02 + 0.12 * speed + 0.2 * weather + 0.06 * roadworks,
    ),
    "cover": (("basic", "full"), lambda: 0.4),
    "claim": (("no", "yes"), lambda incident, cover: 0.01 + incident * (0.5 + 0.4 * cover)),
}
ROAD_PARTIES = {
    "maker": ["weather", "assist", "braking", "speed"],
    "operator": ["weather", "speed", "roadworks", "incident"],
    "insurer": ["incident", "cover", "claim"],
}

BIT = ("0", "1")
PRODUCT = {
    "U1": (BIT, lambda: 0.5),  # hidden, as are U2 and U3
    "U2": (BIT, lambda: 0.4),
    "U3": (BIT, lambda: 0.5),
    "X1": (BIT, lambda: 0.5),
    "X2": (BIT, lambda X1: 0.3 + 0.4 * X1),
    "X": (BIT, lambda X1, U1: 0.15 + 0.2 * X1 + 0.5 * U1),
    "X3": (BIT, lambda X: 0.8 - 0.6 * X),
    "X4": (BIT, lambda X3, U1: 0.1 + 0.5 * X3 + 0.3 * U1),
    "X5": (BIT, lambda X2, U2: 0.2 + 0.3 * X2 + 0.3 * U2),
    "X6": (BIT, lambda X5, U2: 0.25 + 0.3 * X5 + 0.2 * U2),
    "X7": (BIT, lambda X4: 0.15 + 0.7 * X4),
    "X8": (BIT, lambda X4, X6: 0.2 + 0.4 * X4 + 0.2 * X6),
    "X9": (BIT, lambda X5: 0.3 + 0.4 * X5),
    "X10": (BIT, lambda X9, U3: 0.2 + 0.3 * X9 + 0.4 * U3),
    "X11": (BIT, lambda X7, X8: 0.1 + 0.5 * X7 + 0.3 * X8),
    "Y": (BIT, lambda X10, X11, U3: 0.05 + 0.15 * X10 + 0.6 * X11 + 0.15 * U3),
}
PRODUCT_PARTIES = {
    "market": ["X", *(f"X{n}" for n in range(1, 10))],
    "research": ["X7", "X8", "X9", "X10", "X11", "Y"],
}


def distribution(model, variables, **do):
    """The exact distribution of some variables, with others set to a value."""
    causes = {name: inspect.signature(chance).parameters for name, (_, chance) in model.items()}
    choices = [[model[n][0].index(do[n])] if n in do else [0, 1] for n in model]
    found = Counter()
    for bits in product(*choices):
        state = dict(zip(model, bits, strict=True))
        chances = {n: model[n][1](*map(state.get, causes[n])) for n in model if n not in do}
        cell = tuple(model[name][0][state[name]] for name in variables)
        found[cell] += prod(p if state[name] else 1 - p for name, p in chances.items())
    return found


def write(folder, model, parties, rows, random):
    folder.mkdir(parents=True, exist_ok=True)
    for party, variables in parties.items():
        exact = distribution(model, variables)
        counts = random.multinomial(rows, list(exact.values()))
        with (folder / f"{party}.csv").open("w", newline="", encoding="utf-8") as file:
            table = csv.writer(file, lineterminator="\n")
            table.writerow([*variables, "n"])
            table.writerows([*cell, n] for cell, n in zip(exact, counts, strict=True) if n)


def main(root):
    random = np.random.default_rng(1)
    write(root / "road", ROAD, ROAD_PARTIES, 50_000, random)
    write(root / "product", PRODUCT, PRODUCT_PARTIES, 50_000, random)
    for outcome, value in product(["incident", "claim"], ["on", "off"]):
        caused = distribution(ROAD, [outcome], assist=value)["yes",]
        seen = distribution(ROAD, ["assist", outcome])
        plain = seen[value, "yes"] / (seen[value, "yes"] + seen[value, "no"])
        print(f"P({outcome} = yes | do(assist = {value})) = {caused:.4f}; without do, {plain:.4f}")
    for value in BIT:
        print(f"P(Y = 1 | do(X = {value})) = {distribution(PRODUCT, ['Y'], X=value)['1',]:.4f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
