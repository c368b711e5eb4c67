"""The plain counts of a run, and what a reader of its results should know about them."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from fusion_core.pooling import POOLS
from fusion_core.rules import UNKNOWN, Policy, decide, normalise
from fusion_core.runlog import Block
from fusion_core.scenario import Scenario
from impact_analysis.analysis.accuracy import Scoreboard
from impact_analysis.analysis.comparison import Comparison
from impact_analysis.analysis.steps import Step
from impact_analysis.wording import counted

_NOTABLY_LATE = 0.1


class Tally:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        agents, hypotheses = len(scenario.agents), len(scenario.hypotheses)
        self.first_round, self.replay_error = 0, 0.0
        self.policies: Counter[Policy] = Counter()
        self.periods: Counter[float | None] = Counter()
        self.messages = Counter({"fused": 0, "late": 0, "duplicate": 0, "invalid": 0})
        self.events: Counter[str] = Counter()
        self.uplinks, self.late = np.zeros(agents), np.zeros(agents, np.int64)
        self.labelled = self.changed = 0
        self._restarts, self._longest_break, self._time = 0, (0.0, 0), 0
        self.original = Scoreboard(1, hypotheses)
        self.fleet, self.alone = Scoreboard(1, hypotheses), Scoreboard(agents, hypotheses)

    def add(self, step: Step) -> None:
        block = step.block
        self.first_round = self.first_round or int(block.numbers[0])
        self.policies[block.policy.in_effect()] += len(block.numbers)
        self.periods[block.period] += len(block.numbers)
        self.replay_error = max(self.replay_error, _replay_error(block, self._scenario))
        self.messages.update(block.dropped, fused=int(step.heard.sum()))
        if self._scenario.guard or block.policy.aside:
            self.messages["set_aside"] += int(step.uplinks[block.aside].sum())
        self.uplinks += step.uplinks
        self.late += block.late
        self.events += block.events
        self.labelled += int((block.truth != UNKNOWN).sum())
        if block.original is not None:
            self.changed += int((block.original != step.decisions).sum())
            self.original.add(block.original[:, None], block.truth)
        self.fleet.add(step.decisions[:, None], block.truth)
        self.alone.add(decide(step.alone), block.truth)
        self._note_restarts(block)

    @property
    def rounds(self) -> int:
        return self.policies.total()

    def unfinished_notes(self) -> Iterator[str]:
        """For a whole log in lockstep, which should hold every round of its scenario."""
        last = self.first_round + self.rounds - 1
        if self.rounds and last < self._scenario.rounds:
            yield (
                f"The log ends at round {last:,} of {self._scenario.rounds:,}: the run is still "
                "going, it was stopped, or its later segments are elsewhere."
            )

    def live_notes(self, comparison: Comparison) -> Iterator[str]:
        if self._restarts:
            seconds, number = self._longest_break
            times = "once" if self._restarts == 1 else f"{self._restarts:,} times"
            yield (
                f"The server was restarted {times}. The longest break "
                f"between rounds was {seconds:,.1f} s, before round {number:,}."
            )
        if len(self.periods) > 1:
            each = (f"{counted(n, 'round')} of {period:g} s" for period, n in self.periods.items())
            yield f"The period changed: {', '.join(each)}."
        pinned = sum(rounds for policy, rounds in self.policies.items() if policy.pins)
        if 0 < pinned < self.rounds:
            covered = "those" if comparison.under_pins else "the other"
            scope = f" The log-ratios are of {covered} rounds." if comparison.has_truth else ""
            yield f"Pins held in {pinned:,} of the rounds.{scope}"
        late, fused = self.messages["late"], self.messages["fused"]
        if late > _NOTABLY_LATE * (late + fused):
            share = late / (late + fused)
            yield f"{share:.0%} of the uplinks missed their deadline; a longer --period would help."

    def _note_restarts(self, block: Block) -> None:
        for number in block.starts - {self.first_round}:
            row = number - int(block.numbers[0])
            seconds = int(block.times[row] - (block.times[row - 1] if row else self._time)) / 1e6
            self._restarts += 1
            self._longest_break = max(self._longest_break, (seconds, number))
        self._time = block.times[-1]


def _replay_error(block: Block, scenario: Scenario) -> float:
    """The largest difference between a logged fused belief and the one that its uplinks give."""
    weights = block.policy.weights_or(scenario.weights)
    fused = normalise(POOLS[scenario.pooling](*block.pooled(), weights, scenario.forgetting))
    return float(np.abs(fused - block.fused).max())
