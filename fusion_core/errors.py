"""Errors that a user is meant to read. Each message names the place, the cause and the mend."""

import difflib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class FleetfuseError(Exception):
    """A failure that its one-line message explains in full."""


class InputError(FleetfuseError):
    """A file, flag or argument is wrong. Commands exit with 2."""


class RunError(FleetfuseError):
    """The input was fine, but a process, the broker or the disk failed. Commands exit with 1."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` in front of the message of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def quote(value: object) -> str:
    """A user's value as it appears in a message: quoted, on one line, and short."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 80 else text[:76] + " ..."


def listing(names: Iterable[str], most: int = 12) -> str:
    """Names for a message, cut short when there are many."""
    names = list(names)
    shown = ", ".join(quote(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def suggest(word: str, choices: Iterable[str]) -> str:
    """The mend for a word that is not among the choices: the nearest one, or else all of them."""
    folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.casefold()[:200], folded, n=1, cutoff=0.7)
    if nearest:
        return f"did you mean {quote(folded[nearest[0]])}?"
    return f"choose from {listing(folded.values())}"
