"""A log as the analyst asks to see it: a range of its rounds, with labels that came later."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from fusion_core.runlog import WHOLE_RUN, Block, RunLog, Window
from impact_analysis.labels import Labels


@dataclass(frozen=True)
class View:
    log: RunLog
    window: Window = WHOLE_RUN
    labels: Labels | None = None
    on_progress: Callable[[int, int], None] | None = None
    """Hears, in each pass, how many rounds have been read and how many there are to read."""

    @property
    def is_partial(self) -> bool:
        return self.window != WHOLE_RUN

    def blocks(self) -> Iterator[Block]:
        """From the log's start, since later rounds build on earlier ones. Each knows its `side`."""
        # Labels are checked against the whole run.
        blocks = self.log.blocks(self.window, to_the_end=self.labels is not None)
        before = self.log.start.round
        total = (
            min(self.log.last_round(), self.window.last_round) - before if self.on_progress else 0
        )
        for block in blocks if self.labels is None else self.labels.apply(blocks):
            yield block
            if self.on_progress and (done := int(block.numbers[-1]) - before) <= total:
                self.on_progress(done, int(total))
