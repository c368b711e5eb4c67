"""The user's own sensor and model: finding them by name, and saying what went wrong in them."""

import importlib
import inspect
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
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
    try:
        factory: Callable[[], Any] = getattr(importlib.import_module(module), name)
    except Exception as error:
        raise InputError(f"{flag} {reference}: {describe(error)}") from None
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
    try:
        model: OwnModel = factory()
    except Exception as error:
        raise InputError(f"--model {reference}: {describe(error)}") from None
    if not callable(model):
        raise InputError(f"--model {reference}: the factory must return a function of one reading")
    return model


def describe(error: BaseException) -> str:
    """Our errors speak for themselves. Of the user's, the kind and the place matter too."""
    if isinstance(error, InputError):
        return str(error)
    words = " ".join(f"{type(error).__name__}: {error}".split())
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _CALLERS
    ]
    if not places:
        return words
    file = places[0][0]  # the user's own, and not a library that it calls
    return f"{words} ({Path(file).name}, line {dict(places)[file]})"
