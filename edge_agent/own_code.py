"""The user's own sensor and model: finding them by name, and saying what went wrong in them."""

import importlib
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from edge_agent.readings import OwnModel
from fusion_core.errors import InputError, quote

_CALLERS = ("edge_agent", "fusion_core", "contextlib", "importlib")


def load_factory(flag: str, reference: str) -> Callable[[], Any]:
    """From module:factory. As with `python -m`, the working directory is searched too."""
    module, _, name = reference.partition(":")
    module = module.removesuffix(".py")
    if not name.isidentifier() or not all(part.isidentifier() for part in module.split(".")):
        raise InputError(f"{flag} cannot be {quote(reference)}; write module:factory")
    sys.path.insert(0, os.getcwd())  # noqa: PTH109
    with _blaming(flag, reference):
        factory: Callable[[], Any] = getattr(_imported(module), name)
    try:
        with suppress(ValueError):  # not every built-in has a signature
            inspect.signature(factory).bind()
    except TypeError:
        raise InputError(
            f"{flag} {reference}: {name} must be a factory, which is called once and without "
            "arguments, and returns what is to be used"
        ) from None
    return factory


def load_model(reference: str) -> OwnModel:
    factory = load_factory("--model", reference)
    with _blaming("--model", reference):
        model: OwnModel = factory()
    if not callable(model):
        raise InputError(f"--model {reference}: the factory must return a function of one reading")
    return model


def _imported(name: str) -> ModuleType:
    module, own = importlib.import_module(name), Path(f"{name}.py")
    found = getattr(module, "__file__", None)
    if own.is_file() and not (found and own.samefile(found)):
        raise InputError(f"another module is already called {quote(name)}; rename {own}")
    return module


@contextmanager
def _blaming(flag: str, reference: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise InputError(f"{flag} {reference}: {describe(error)}") from None


def describe(error: BaseException) -> str:
    """Our errors speak for themselves. Of the user's, the kind and the place matter too."""
    if isinstance(error, InputError):
        return str(error)
    words = " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _CALLERS
    ]
    if not places:
        return words
    file = places[0][0]  # the user's own, and not a library that it calls
    return f"{words} ({Path(file).name}, line {dict(places)[file]})"
