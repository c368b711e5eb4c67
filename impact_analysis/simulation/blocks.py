"""How many trials and rounds are worked on at a time, and the loop over one block of trials.

Sizes are in *entries*: trials × agents × log-ratios, and times rounds for what is drawn.
"""

from threading import Event

from fusion_core.scenario import Scenario
from impact_analysis.simulation.abreast import Abreast
from impact_analysis.simulation.draws import Draws, Participation
from impact_analysis.simulation.plan import Plan
from impact_analysis.simulation.sensors import Sensors
from impact_analysis.simulation.totals import Meter, Totals
from impact_analysis.simulation.trials import Pooling, Trials

_BLOCK = 2**16
"""Small enough to stay in the cache, and large enough that threads spend their time in NumPy and
not waiting for the interpreter."""

_LEAST_TRIALS = 64
_NARROW = 2**9  # below this, a round costs the interpreter more than it costs NumPy
_LEAST_DRAWN = 2**19
_DRAWN_BY_A_SOURCE = 2**12
_DRAWN_IF_NARROW = 2**21
_MOST = 2**22


def block_count(scenario: Scenario, trials: int) -> int:
    least = min(_LEAST_TRIALS, _MOST // round_entries(scenario))
    return -(-trials // max(_BLOCK // round_entries(scenario), least))


def run_block(
    plans: list[Plan],
    sensors: Sensors,
    block: int,
    trials: int,
    pooling: Pooling | None,
    participation: Participation | None,
    abandoned: Event,
) -> list[Totals]:
    """One block of trials under each plan, on the draws of the first."""
    scenario = plans[0].scenario
    entries = trials * round_entries(scenario)
    narrow = entries < _NARROW and pooling is None and not scenario.guard
    least = _DRAWN_IF_NARROW if narrow else _LEAST_DRAWN
    stride = max(1, min(max(least, len(sensors.sources) * _DRAWN_BY_A_SOURCE), _MOST) // entries)

    draws = Draws(scenario, sensors, block, trials, participation)
    lanes = [
        Abreast(plan.scenario, trials) if narrow else Trials(plan.scenario, trials, pooling)
        for plan in plans
    ]
    meters = [Meter(plan, trials) for plan in plans]
    for phases in zip(*(plan.counted for plan in plans), strict=True):
        for lane, phase in zip(lanes, phases, strict=True):
            lane.pin(phase.pins)
        first = phases[0]
        for start in range(0, len(first.rounds), stride):
            if abandoned.is_set():
                return []
            rounds = first.rounds[start : start + stride]
            evidence, speaking = draws.evidence(rounds, first.state), draws.speaking(rounds)
            noise = draws.noise(rounds, first.pins)
            for lane, meter, phase in zip(lanes, meters, phases, strict=True):
                meter.add(phase, rounds, *lane.advance(evidence, speaking, noise))
    return [meter.totals() for meter in meters]


def round_entries(scenario: Scenario) -> int:
    """Of one round of one trial."""
    return len(scenario.agents) * (len(scenario.hypotheses) - 1)
