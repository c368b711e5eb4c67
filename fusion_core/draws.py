"""The random streams of a run.

Each block of rounds of each agent has streams of its own, for observations, for participation and
for the noise on a pin, keyed by the seed and the agent's name. A draw therefore depends on nothing
else: not the protocol, the interventions, the other agents or the length of the run.

Annotations quote np.random, here and in the models, so that an agent that draws nothing never loads
its 3 MiB.
"""

import hashlib

import numpy as np

from fusion_core.arrays import Floats

BLOCK = 128
"""Block b holds the rounds from b · BLOCK + 1."""


def observation_stream(seed: int, agent: str, block: int) -> "np.random.Generator":
    return _stream(seed, agent, 0, block)


def participation_draws(seed: int, agent: str, block: int) -> Floats:
    """The agent speaks in each round whose draw is below its participation."""
    return _stream(seed, agent, 1, block).random(BLOCK)


def noise_draws(seed: int, agent: str, block: int, hypotheses: int) -> Floats:
    return _stream(seed, agent, 2, block).standard_normal((BLOCK, hypotheses))


def _stream(seed: int, agent: str, purpose: int, block: int) -> "np.random.Generator":
    key = hashlib.sha256(f"{seed}/{agent}/{purpose}/{block * BLOCK + 1}".encode()).digest()
    return np.random.Generator(np.random.PCG64(int.from_bytes(key)))
