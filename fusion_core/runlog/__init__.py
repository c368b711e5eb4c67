"""The run log: a folder of numbered, append-only segments that hold every round of a run."""

from fusion_core.runlog.reader import Block, RunLog
from fusion_core.runlog.records import Origin, Provenance, Round
from fusion_core.runlog.window import WHOLE_RUN, Window
from fusion_core.runlog.writer import LogWriter

__all__ = ["WHOLE_RUN", "Block", "LogWriter", "Origin", "Provenance", "Round", "RunLog", "Window"]
