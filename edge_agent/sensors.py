"""Standard input, or the user's own sensor, read in a thread of its own.

Whatever goes wrong there, the agent is only absent. The thread is a daemon, so a sensor that hangs
cannot keep the process from stopping.
"""

import json
import logging
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

from edge_agent.own_code import describe
from edge_agent.readings import MismatchError
from edge_agent.sensed import Sensed
from fusion_core.errors import InputError, quote

logger = logging.getLogger("fleetfuse")

SensorFactory = Callable[[], Iterable[object] | Callable[[], object]]
"""Opens a sensor: a stream of readings, or a function to call when a round wants one."""

MAX_LINE_BYTES = 2**20
_REOPEN_SECONDS = 1.0
_LEAST_SECONDS = 0.001  # between a stream's readings, so one that never waits cannot take the core
_FREE_COMPLAINTS, _COMPLAINT_SECONDS = 5, 30.0
_TELLING_MISMATCHES = 20


class Reader:
    def __init__(self, feed: Sensed) -> None:
        self._feed = feed
        self._complaints = self._mismatches = 0
        self._free_complaints, self._complained_at = _FREE_COMPLAINTS, -math.inf
        self.trouble = ""
        """What went wrong last, unless a good reading has come since."""
        feed.on_skip = lambda error: self._complain("skipped a reading", error)

    def start(self, sensor: SensorFactory | None) -> None:
        """Without a sensor, it reads standard input."""
        if sensor is None:
            self._feed.advice = "; the program that prints them must flush each line (python -u)"
        work = self._read_lines if sensor is None else lambda: self._read_sensor(sensor)
        threading.Thread(target=work, daemon=True).start()

    def _read_lines(self) -> None:
        try:
            for number, line in enumerate(_lines(), start=1):
                if line != "":
                    with self._skipping(f"line {number:,}"):
                        self._feed.offer(_parsed(line))
        except OSError as error:
            self._complain("cannot read standard input", error)
        self._feed.close()

    def _read_sensor(self, open_sensor: SensorFactory) -> None:
        while True:
            try:
                sensor = open_sensor()
                if not _is_sensor(sensor):
                    raise InputError(
                        "its factory must yield readings, or return a plain function that gives "
                        f"one, but it returned a value of type {type(sensor).__name__}"
                    )
                for reading in sensor if isinstance(sensor, Iterable) else self._polled(sensor):
                    if reading is not None:
                        with self._skipping("a reading"):
                            self._feed.offer(reading)
                    time.sleep(_LEAST_SECONDS)
            except (Exception, SystemExit) as error:
                self._complain("the sensor failed, and will be opened again", error)
                time.sleep(_REOPEN_SECONDS)
            else:
                self._feed.close()
                return

    def _polled(self, read: Callable[[], object]) -> Iterator[object]:
        feed = self._feed
        while feed.wanted.wait():
            began = time.monotonic()
            reading = read()
            if reading is None:
                feed.wanted.clear()
            yield reading
            # One that is too slow for the round that asked is read a round ahead.
            feed.ahead = (
                feed.welcome is not None and time.monotonic() - began > feed.welcome.period / 2
            )

    @contextmanager
    def _skipping(self, what: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            self._feed.wanted.clear()
            self._complain(f"skipped {what}", error)
        else:
            self.trouble, self._mismatches = "", 0

    def _complain(self, what: str, error: BaseException) -> None:
        self._complaints += 1
        before, self.trouble = self.trouble, f"{what}: {describe(error)}"
        if self._free_complaints and self.trouble != before:
            self._free_complaints -= 1
            self._complained_at = time.monotonic()
            logger.warning("%s", self.trouble)
        elif time.monotonic() - self._complained_at >= _COMPLAINT_SECONDS:
            self._complained_at = time.monotonic()
            logger.warning("%s (%d faults so far)", self.trouble, self._complaints)
        self._mismatches += isinstance(error, MismatchError)
        if self._mismatches >= _TELLING_MISMATCHES and not self._feed.used:
            self._feed.close()  # this classifier is for another fleet


def _is_sensor(made: object) -> bool:
    """A dict or a string can be iterated too, but is a single reading."""
    return callable(made) or (isinstance(made, Iterable) and not isinstance(made, Mapping | str))


def _lines() -> Iterator[str | None]:
    """None stands for a line that is too long."""
    # Not sys.stdin: Python aborts if it exits while another thread is reading that.
    with open(0, encoding="utf-8-sig", errors="replace", closefd=False) as file:
        while line := file.readline(MAX_LINE_BYTES):
            too_long = False
            while len(line) == MAX_LINE_BYTES and not line.endswith("\n"):
                line, too_long = file.readline(MAX_LINE_BYTES), True
            yield None if too_long else line.strip()


def _parsed(line: str | None) -> object:
    """JSON, or else the text itself, such as a category."""
    if line is None:
        raise InputError("it is over 1 MiB long")
    with suppress(ValueError, RecursionError):
        return json.loads(line)
    if line.startswith(("{", "[")):
        raise InputError(f"it is not JSON (in Python, print json.dumps of it): {quote(line)}")
    return line
