"""The paper's equations 1, 4 and 5 as printed: probabilities, products and plain loops.

It shares no code with the product, and is where the tests' expected beliefs come from.
"""

import numpy as np


def draws(scenario, sources):
    """Likelihoods (rounds, agents, hypotheses) and who speaks (rounds, agents)."""
    rounds = range(1, scenario.rounds + 1)
    likelihoods = np.exp([[source.evidence(n) for source in sources] for n in rounds])
    speaks = np.array([[source.turn_after(n - 1) == n for source in sources] for n in rounds])
    return likelihoods, speaks


def beliefs(scenario, likelihoods, speaks):
    """The fused log-belief of every round."""
    beta, size = 1 - scenario.forgetting, len(scenario.hypotheses)
    mu = np.ones(size) / size
    priors = [mu] * len(scenario.agents)
    history = []
    for number, (row, spoke) in enumerate(zip(likelihoods, speaks, strict=True), start=1):
        psi = [
            _pmf(likelihood * prior**beta) for likelihood, prior in zip(row, priors, strict=True)
        ]
        said = [psi[k] if spoke[k] else mu**beta for k in range(len(psi))]
        for i in scenario.interventions:
            if i.first_round <= number <= i.last_round:
                if spoke[i.pin.agent]:
                    said[i.pin.agent] = np.exp(i.pin.log_belief)
                elif i.pin.idle == "uniform":
                    said[i.pin.agent] = np.ones(size) / size
        weights = [agent.weight for agent in scenario.agents]
        mu = _pmf(np.prod([b**w for b, w in zip(said, weights, strict=True)], axis=0))
        cut_off = scenario.protocol == "symmetric"
        priors = [psi[k] if cut_off and not spoke[k] else mu for k in range(len(psi))]
        history.append(np.log(mu))
    return np.array(history)


def _pmf(values):
    return values / values.sum()
