import sys

import pytest

from edge_agent.own_code import load_factory, load_model
from fusion_core.errors import InputError

CODE = """import json

def sound():
    return abs

def direct(reading):
    return {}

def failing():
    return settings()

def settings():
    return json.loads("{")
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(CODE)
    (tmp_path / "lacking.py").write_text("\nimport no_such_library\n")
    (tmp_path / "script.py").write_text("import sys\nsys.exit()\n")
    for taken in ("signal", "time"):
        (tmp_path / f"{taken}.py").write_text(CODE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("mine", None)


@pytest.mark.parametrize("reference", ["mine:sound", "mine.py:sound"])
def test_a_module_is_found_with_or_without_its_suffix(reference):
    assert load_model(reference) is abs


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("mine", "write module:factory$"),
        ("mine:absent", "has no attribute 'absent'$"),
        ("absent:sound", "No module named 'absent'$"),
        ("lacking:sound", r"No module named 'no_such_library' \(lacking.py, line 2\)$"),
        ("script:sound", r"SystemExit \(script.py, line 2\)$"),
        ("signal:sound", "rename signal.py$"),
        ("time:time", "rename time.py$"),
        ("mine:direct", "direct must be a factory"),
        ("mine:json", "json must be a factory"),
        ("mine:failing", r"JSONDecodeError: .* \(mine.py, line 13\)$"),
    ],
)
def test_a_mistake_is_named_with_its_place_in_the_users_file(reference, words):
    with pytest.raises(InputError, match=words):
        load_model(reference)


def test_a_built_in_without_a_signature_may_be_a_factory():
    assert load_factory("--sensor", "builtins:dict") is dict
