"""The figures of docs/guard.md: `guard.rules`, `guard.fleets` and `guard.speed`, or all three."""

import time
from collections import defaultdict

import numpy as np

import fleetfuse
from fleetfuse import scenarios
from fusion_core.guard import Guard

ONE, THREE = "agent-2", ["agent-2", "agent-4", "agent-10"]  # weights 0.125 and 0.3
FORGETTING = [{"forgetting": 0}, {"forgetting": 0.05}]
RULES = {
    "geometric": {},
    "arithmetic": {"pooling": "arithmetic"},
    "median": {"pooling": "median"},
    "geometric, guard": {"guard": True},
}


def pin(agent, nats, hypotheses=2, **keys):
    belief = [-nats, 0] + [-nats] * (hypotheses - 2)
    return {"interventions": [{"agent": agent, "log_belief": belief, **keys}]}


def fault(agent, kind, **keys):
    return {"faults": [{"agent": agent, "kind": kind, **keys}]}


FAULTS = {
    "none": {},
    "one pinned to uniform": pin(ONE, 0),
    "one pinned at 3 nats": pin(ONE, 3),
    "one pinned at 10,000": pin(ONE, 10_000),
    "three pinned at 3": pin(THREE, 3),
    "three pinned at 10,000": pin(THREE, 10_000),
    "three pinned at 3, noise 1": pin(THREE, 3, noise=1),
    "three pinned at 10, noise 10": pin(THREE, 10, noise=10),
    "one stuck at 3": fault(ONE, "stuck", reading=3),
    "one biased by 3": fault(ONE, "biased", offset=3),
    "one inverted, gain 5": fault(ONE, "inverted", gain=5),
    "three inverted, gain 1": fault(THREE, "inverted"),
    "three inverted, gain 5": fault(THREE, "inverted", gain=5),
    "the same, 100 rounds on and 100 off": fault(THREE, "inverted", gain=5, on=100, off=100),
    "the same, 300 on and 300 off": fault(THREE, "inverted", gain=5, on=300, off=300),
    "the same, 10 on and 40 off": fault(THREE, "inverted", gain=5, on=10, off=40),
    "the same, 5 on and 45 off": fault(THREE, "inverted", gain=5, on=5, off=45),
    "one inverted, gain 5, 10 on and 40 off": fault(ONE, "inverted", gain=5, on=10, off=40),
}


def rules(_folder):
    """The pooling rules and the guard under each fault."""
    paper = {**scenarios.read("paper"), "interventions": []}
    print("| Fault |", " | ".join(RULES), "|\n| --- |" + " --- |" * len(RULES))
    for title, keys in FAULTS.items():
        cells = []
        for rule in RULES.values():
            runs = (fleetfuse.simulate(paper | keys | rule | d, trials=40) for d in FORGETTING)
            cells.append(" / ".join(f"{min(r.accuracy for r in run.values()):.3f}" for run in runs))
        print(f"| {title} |", " | ".join(cells), "|", flush=True)


def random_model(random, hypotheses, blindness):
    """A blind agent sees some of the hypotheses alike."""
    seen = np.arange(hypotheses)
    if random.random() < blindness:
        seen = random.integers(0, hypotheses, hypotheses)
    kind = random.choice(["gaussian", "categorical", "poisson"], p=[0.6, 0.25, 0.15])
    if kind == "categorical":
        table = 0.99 * random.dirichlet([1, 1, 1], hypotheses) + 0.01 / 3
        return {"kind": kind, "probabilities": table[seen]}
    if kind == "poisson":
        return {"kind": kind, "rate": random.uniform(1, 10, hypotheses)[seen]}
    apart = random.uniform(3, 10) if random.random() < 0.1 else random.uniform(0.3, 1.5)
    return {"kind": kind, "mean": apart * random.permutation(hypotheses)[seen]}


def random_fleet(random):
    size, hypotheses = random.choice([3, 5, 8, 12, 20, 50]), random.integers(2, 6)
    weights, blindness = random.uniform(0.2, 1, size), random.choice([0, 0.4, 0.8])
    agents = [
        {
            "name": f"a{k}",
            "weight": weight,
            "participation": random.uniform(0.2, 1),
            "model": random_model(random, hypotheses, blindness),
        }
        for k, weight in enumerate(weights / weights.sum())
    ]
    return {"hypotheses": list(range(hypotheses)), "truth": 0, "agents": agents}


def attacks(random, fleet):
    """Up to three liars, of a weight of up to 0.3 in all."""
    agents = [fleet["agents"][k] for k in random.permutation(len(fleet["agents"]))]
    light = [agent for agent in agents if agent["weight"] <= 0.3][:3]
    fitting = np.cumsum([agent["weight"] for agent in light]) <= 0.3
    liars = [agent["name"] for agent, fits in zip(light, fitting, strict=True) if fits]
    if not liars:
        return
    nats, hypotheses = random.choice([0, 1, 3, 10, 10_000], 2), len(fleet["hypotheses"])
    noise, start = random.choice([0.1, 1, 3, 10]), random.choice([1, 500])
    yield "pinned", liars, pin(liars, nats[0], hypotheses)
    yield (
        "pinned, with noise",
        liars,
        pin(liars, nats[1], hypotheses, noise=noise, first_round=start),
    )
    yield "inverted", liars, fault(liars, "inverted", gain=random.choice([1, 5, 50]))
    yield "inverted, on and off", liars, fault(liars, "inverted", gain=5, on=100, off=100)


def fleets(_folder, count=40):
    """The guard in random fleets."""
    accuracies, aside, restless, delays = defaultdict(list), [], [], []
    for seed in range(count):
        random = np.random.default_rng(seed)
        fleet = random_fleet(random) | {"seed": seed}
        fleet["protocol"] = ["synchronous", "asymmetric", "symmetric"][seed % 3]

        def simulate(keys, fleet=fleet):
            return fleetfuse.simulate(
                fleet | keys, protocols=fleet["protocol"], trials=10
            ).popitem()[1]

        change = {"rounds": 1200, "truth": [{"round": 1, "state": 0}, {"round": 401, "state": 1}]}
        for forgetting in (0, 0.05, 0.2):
            both = [
                simulate(change | {"forgetting": forgetting, "guard": g}) for g in (False, True)
            ]
            aside.append(sum(both[1].aside.values()) / len(fleet["agents"]))
            wrong = [(np.delete(each.mean[400:], 1, axis=1) <= 0).any(axis=1) for each in both]
            delays.append((wrong[1].sum() + 1) / (wrong[0].sum() + 1))
        flips = [{"round": 1 + 20 * n, "state": n % 2} for n in range(60)]
        flipping = simulate(change | {"truth": flips, "forgetting": 0.2, "guard": True})
        restless.append(sum(flipping.aside.values()) / len(fleet["agents"]))
        for title, liars, keys in attacks(random, fleet):
            others = [agent for agent in fleet["agents"] if agent["name"] not in liars]
            for forgetting in FORGETTING:
                if simulate(forgetting | {"agents": others}).accuracy >= 0.995:
                    accuracies[title].append(simulate(forgetting | keys | {"guard": True}).accuracy)
    print(f"nobody lying: at most {max(aside):.3%} set aside, {max(delays):.3f} times the delay")
    print(f"a change every 20 rounds: at most {max(restless):.1%} set aside")
    for title, each in accuracies.items():
        met = sum(accuracy >= 0.99 for accuracy in each)
        print(f"{title}: {met} of {len(each)} reach 0.99; the lowest", np.sort(each)[:3].round(3))


def speed(_folder, rounds=2000):
    """What a round costs."""
    random = np.random.default_rng(1)
    for agents in (12, 1000):
        guard, weights = Guard(np.zeros((agents, 3)), 0.05), np.full(agents, 1 / agents)
        beliefs, spoke = random.normal(0, 0.5, (rounds, agents, 3)), np.ones(agents, bool)
        start = time.process_time()
        for each in beliefs:
            guard.review(np.zeros(3), each, spoke, spoke * 1, weights)
        print(f"{agents} agents: {(time.process_time() - start) / rounds * 1e3:.2f} ms a round")


def main(folder):
    for part in (rules, fleets, speed):
        part(folder)
