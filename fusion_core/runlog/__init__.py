"""The run log: a folder of numbered, append-only segments that hold every round of a run."""

from fusion_core.runlog.reader import Block, RunLog
from fusion_core.runlog.records import Origin, Round
from fusion_core.runlog.writer import LogWriter

__all__ = ["Block", "LogWriter", "Origin", "Round", "RunLog"]
