import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import mosquitto as mosquitto_support
from tests.support.needs import lacking

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--seeds", type=int, default=30, help="seeds for each calibration test")


@pytest.fixture(scope="session")
def seeds(request):
    return range(1, request.config.getoption("--seeds") + 1)


@pytest.fixture(scope="session")
def mosquitto(tmp_path_factory):
    """The URL of a Mosquitto with stock socket options."""
    with mosquitto_support.running(tmp_path_factory.mktemp("mosquitto")) as broker:
        yield broker.url


@pytest.fixture(scope="session")
def recordings():
    if not Path(os.environ.get("FLEETFUSE_DATA", ""), "room").is_dir():
        lacking("FLEETFUSE_DATA does not name a folder with the public recordings")
    return Path(os.environ["FLEETFUSE_DATA"])
