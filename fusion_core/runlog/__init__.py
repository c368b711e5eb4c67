"""The run log: a folder of numbered, append-only segments that hold every round of a run."""

from fusion_core.runlog.blocks import Block
from fusion_core.runlog.reader import RunLog
from fusion_core.runlog.records import Altered, Event, Late, Origin, Provenance, Received, Round
from fusion_core.runlog.standing import Standing
from fusion_core.runlog.window import WHOLE_RUN, Window
from fusion_core.runlog.writer import LogWriter

__all__ = [
    "WHOLE_RUN",
    "Altered",
    "Block",
    "Event",
    "Late",
    "LogWriter",
    "Origin",
    "Provenance",
    "Received",
    "Round",
    "RunLog",
    "Standing",
    "Window",
]
