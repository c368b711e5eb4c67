"""The guard: sequential tests that set an agent aside, and take it back when it recovers.

It sees the beliefs that are about to be pooled, their anchors and the fused beliefs, and nothing
else. Four tests each keep a score for every agent, in nats or in counts that stand for them:

- `deafness`: the agent's belief does not follow its prior, as with any pin;
- `erratic`: its evidence keeps refuting its own, which no calibrated model does;
- `contradiction`: it keeps rejecting what most of the fleet accepts, and fresh evidence says so;
- `bursts`: it is erratic and contradicting for a few rounds, again and again.

`restraint` bounds each message meanwhile, and takes back what an agent pushed in before it was
caught. `relapse` keeps a repeat offender out for longer. `bench` adds the scores up and rules.
"""

from fusion_core.guard.bench import Guard, Ruling

__all__ = ["Guard", "Ruling"]
