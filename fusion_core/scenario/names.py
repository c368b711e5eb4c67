"""What may serve as a name, and when two spellings are the same name."""

import re
import unicodedata
from collections.abc import Iterable

from fusion_core.errors import InputError, quote, suggest

MAX_NAME = 100
_ROLES = ("server", "operator")  # the other identities on a broker


def fold(name: object) -> str:
    """A key under which spellings of one name agree: "Busy. " and "busy", or "2" and "2.0"."""
    text = unicodedata.normalize("NFKC", str(name)).strip().casefold()
    if re.fullmatch(r"-?\d+[.,]\d+(e[-+]?\d\d?)?", text):
        number = float(text.replace(",", "."))
        return str(int(number)) if number.is_integer() else text
    return re.sub(r"(?<=\w)\.$", "", text)


def natural_key(name: str) -> list[str]:
    """Sorts "car-2" before "car-10"."""
    return [part.zfill(30) if part.isdigit() else part for part in re.split(r"(\d+)", fold(name))]


def check_name(name: str) -> None:
    if not name or len(name) > MAX_NAME or any(unicodedata.category(c) == "Cc" for c in name):
        raise InputError(f"the name {quote(name)} must be 1 to {MAX_NAME} characters on one line")


def check_level(name: str) -> None:
    """Agents, fleets and parties each name a level of an MQTT topic."""
    check_name(name)
    if re.search(r"[/+#\s]", name) or not name.isprintable():
        raise InputError(f"the name {quote(name)} cannot hold /, +, # or a space")


def check_topic_name(name: str) -> None:
    """An agent's or a fleet's."""
    check_level(name)
    if fold(name) in _ROLES:
        raise InputError(f"the name {quote(name)} is reserved; choose another")


def as_topic_name(name: str) -> str:
    """Another system's name for an agent, with a hyphen for whatever ours cannot hold."""
    return re.sub(r"[/+#\s]+", "-", "".join(c if c.isprintable() else " " for c in name))


def member_names(group: object, count: int) -> list[str]:
    return [f"{group}-{member}" for member in range(1, count + 1)]


def check_distinct(what: str, names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if fold(name) in seen:
            raise InputError(f"duplicate name: two {what} are called {quote(name)}")
        seen.add(fold(name))


class Names:
    """Looks up positions in a list of distinct names, by any spelling."""

    def __init__(self, what: str, names: Iterable[str]) -> None:
        self._what = what
        self._names = list(names)
        self._positions = {fold(name): position for position, name in enumerate(self._names)}

    def index(self, name: object) -> int:
        if fold(name) not in self._positions:
            mend = suggest(str(name), self._names)
            raise InputError(f"{quote(name)} is not one of the {self._what}; {mend}")
        return self._positions[fold(name)]
