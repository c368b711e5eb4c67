"""A log as the analyst asks to see it: a range of its rounds, with labels that came later."""

from collections.abc import Iterator
from dataclasses import dataclass

from fusion_core.runlog import WHOLE_RUN, Block, RunLog, Window
from impact_analysis.labels import Labels


@dataclass(frozen=True)
class View:
    log: RunLog
    window: Window = WHOLE_RUN
    labels: Labels | None = None

    @property
    def is_partial(self) -> bool:
        return self.window != WHOLE_RUN

    def blocks(self) -> Iterator[Block]:
        """All of them, since later rounds build on earlier ones. Each knows its `side`."""
        blocks = self.log.blocks(self.window)
        return blocks if self.labels is None else self.labels.apply(blocks)
