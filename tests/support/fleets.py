"""Scenarios for tests."""

from hypothesis import strategies as st

from fleetfuse.scenarios import BUNDLED
from fusion_core.scenario.reader import read_toml, resolve

PROTOCOLS = ("synchronous", "asymmetric", "symmetric")


def paper_table(**changes):
    return read_toml(BUNDLED["paper"]) | changes


def paper(**changes):
    return resolve(paper_table(**changes))


def road(**changes):
    return resolve(read_toml(BUNDLED["road"]) | changes)


def trio_table(**changes):
    """Three unlike agents and three hypotheses."""
    agents = [
        {"name": "a", "weight": 2, "participation": 0.7, "model": gaussian(0, 0.6, 1.0)},
        {"name": "b", "participation": 0.4, "model": {"kind": "poisson", "rate": [2, 4, 3]}},
        {
            "name": "c",
            "participation": 0.9,
            "model": {"kind": "categorical", "probabilities": [[0.7, 0.3], [0.5, 0.5], [0.2, 0.8]]},
        },
    ]
    return {"hypotheses": ["x", "y", "z"], "truth": "x", "rounds": 60, "agents": agents} | changes


def trio(**changes):
    return resolve(trio_table(**changes))


def gaussian(*means, std=1.0):
    return {"kind": "gaussian", "mean": list(means), "std": std}


@st.composite
def scenarios(draw, rounds=40):
    """Small fleets with any protocol, forgetting, schedule and pins."""
    hypotheses = [f"h{n}" for n in range(draw(st.integers(2, 4)))]
    vector = st.lists(st.floats(-1, 1), min_size=len(hypotheses), max_size=len(hypotheses))
    agents = [
        {
            "name": f"a{k}",
            "weight": draw(st.floats(0.1, 5)),
            "participation": draw(st.sampled_from([0.0, 0.05, 0.3, 0.7, 1.0])),
            "model": gaussian(*draw(vector)),
        }
        for k in range(draw(st.integers(1, 5)))
    ]
    windows = st.lists(st.integers(1, rounds), min_size=2, max_size=2).map(sorted)
    pins = [
        {
            "agent": name,
            "log_belief": draw(vector),
            "idle": draw(st.sampled_from(["silent", "uniform"])),
            **dict(zip(["first_round", "last_round"], draw(windows), strict=True)),
        }
        for name in draw(st.lists(st.sampled_from([a["name"] for a in agents]), unique=True))
    ]
    changes = sorted({1, *draw(st.lists(st.integers(1, rounds), max_size=2))})
    table = {
        "hypotheses": hypotheses,
        "truth": [{"round": n, "state": draw(st.sampled_from(hypotheses))} for n in changes],
        "protocol": draw(st.sampled_from(PROTOCOLS)),
        "forgetting": draw(st.sampled_from([0.0, 0.05, 0.5, 1.0])),
        "seed": draw(st.integers(0, 1000)),
        "rounds": rounds,
        "agents": agents,
        "interventions": pins,
    }
    return resolve(table)
