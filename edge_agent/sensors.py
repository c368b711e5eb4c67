"""Standard input, or the user's own sensor, read in a thread of its own.

Whatever goes wrong there, the agent is only absent. The thread is a daemon, so a sensor that hangs
cannot keep the process from stopping.
"""

import importlib
import json
import logging
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from edge_agent.sensed import Sensed
from fusion_core.errors import InputError, quote

logger = logging.getLogger("fleetfuse")

SensorFactory = Callable[[], Iterable[object] | Callable[[], object]]
"""Opens a sensor: a stream of readings, or a function to call when a round wants one."""

MAX_LINE_BYTES = 2**20
_REOPEN_SECONDS = 1.0
_LEAST_SECONDS = 0.001  # between a stream's readings, so one that never waits cannot take the core
_FREE_COMPLAINTS, _COMPLAINT_SECONDS = 5, 30.0


def load_factory(flag: str, reference: str) -> Callable[[], Any]:
    """From module:factory. As with `python -m`, the working directory is searched too."""
    module, _, name = reference.partition(":")
    if not name.isidentifier() or not all(part.isidentifier() for part in module.split(".")):
        raise InputError(f"{flag} cannot be {quote(reference)}; write module:factory")
    sys.path.insert(0, os.getcwd())  # noqa: PTH109
    try:
        factory: Callable[[], Any] = getattr(importlib.import_module(module), name)
    except Exception as error:
        raise InputError(f"{flag} {reference}: {describe(error)}") from None
    if not callable(factory):
        raise InputError(f"{flag} {reference}: {name} is not a function or a class")
    return factory


def describe(error: BaseException) -> str:
    """Ours speak for themselves. Of the user's code, the kind of error matters too."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


class Reader:
    def __init__(self, feed: Sensed) -> None:
        self._feed = feed
        self._complaints, self._complained_at = 0, -math.inf
        self.last_complaint = ""
        feed.on_mismatch = lambda error: self._complain("skipped a reading", error)

    def start(self, sensor: SensorFactory | None) -> None:
        """Without a sensor, it reads standard input."""
        work = self._read_lines if sensor is None else lambda: self._read_sensor(sensor)
        threading.Thread(target=work, daemon=True).start()

    def _read_lines(self) -> None:
        try:
            for number, line in enumerate(_lines(), start=1):
                if line is None:
                    self._complain(f"skipped line {number:,}", InputError("it is over 1 MiB long"))
                elif line:
                    self._offer(_parsed(line), f"skipped line {number:,}")
        except OSError as error:
            self._complain("cannot read standard input", error)
        self._feed.close()

    def _read_sensor(self, open_sensor: SensorFactory) -> None:
        while True:
            try:
                sensor = open_sensor()
                for reading in sensor if isinstance(sensor, Iterable) else self._polled(sensor):
                    if reading is not None:
                        self._offer(reading, "skipped a reading")
                    time.sleep(_LEAST_SECONDS)
            except (Exception, SystemExit) as error:
                self._complain("the sensor failed, and will be opened again", error)
                time.sleep(_REOPEN_SECONDS)
            else:
                self._feed.close()
                return

    def _polled(self, read: Callable[[], object]) -> Iterator[object]:
        while self._feed.wanted.wait():
            reading = read()
            if reading is None:
                self._feed.wanted.clear()
            yield reading

    def _offer(self, reading: object, otherwise: str) -> None:
        try:
            self._feed.offer(reading)
        except Exception as error:
            self._feed.wanted.clear()
            self._complain(otherwise, error)

    def _complain(self, what: str, error: BaseException) -> None:
        self._complaints += 1
        self.last_complaint = f"{what}: {describe(error)}"
        if self._complaints <= _FREE_COMPLAINTS:
            logger.warning("%s", self.last_complaint)
        elif time.monotonic() - self._complained_at >= _COMPLAINT_SECONDS:
            self._complained_at = time.monotonic()
            logger.warning("%s (%d faults so far)", self.last_complaint, self._complaints)


def _lines() -> Iterator[str | None]:
    """None stands for a line that is too long."""
    # Not sys.stdin: Python aborts if it exits while another thread is reading that.
    with open(0, encoding="utf-8-sig", errors="replace", closefd=False) as file:
        while line := file.readline(MAX_LINE_BYTES):
            too_long = False
            while len(line) == MAX_LINE_BYTES and not line.endswith("\n"):
                line, too_long = file.readline(MAX_LINE_BYTES), True
            yield None if too_long else line.strip()


def _parsed(line: str) -> object:
    """JSON, or else the text itself, such as a category."""
    with suppress(ValueError, RecursionError):
        return json.loads(line)
    return line
