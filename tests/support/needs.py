"""What a test does when the machine lacks something: skip and say so, or in CI fail."""

import os
import shutil

import pytest


def lacking(reason):
    (pytest.fail if os.environ.get("FLEETFUSE_SKIP_NOTHING") else pytest.skip)(reason)


def program(name):
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/usr/local/sbin"])
    return shutil.which(name, path=path) or lacking(f"{name} is not installed")
