"""What the guard did, gathered from the log."""

import numpy as np
from msgspec.structs import replace

from fusion_core.rules import Aside
from fusion_core.scenario import Scenario
from impact_analysis.analysis.results import Spell
from impact_analysis.analysis.steps import Step


class Rulings:
    def __init__(self, scenario: Scenario) -> None:
        self._names = [agent.name for agent in scenario.agents]
        self.spells: list[Spell] = []
        self._open: dict[Aside, int] = {}  # the place of each spell that has not ended
        self.rounds_aside, self.heard, self.limited = np.zeros((3, len(self._names)), np.int64)

    def add(self, step: Step) -> None:
        block = step.block
        number = int(block.numbers[0])
        for entry in self._open.keys() - set(block.policy.aside):
            place = self._open.pop(entry)
            self.spells[place] = replace(self.spells[place], last_round=number - 1)
        for entry in block.policy.aside:
            if entry not in self._open:
                self._open[entry] = len(self.spells)
                self.spells.append(Spell(self._names[entry.agent], entry.reason, number, None))
        self.rounds_aside += block.aside * len(block.numbers)
        self.heard += step.heard
        if len(block.altered.rows):
            self.limited += block.limited.sum(axis=0)
