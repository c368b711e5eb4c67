"""The docs' commands and code run, page by page and in order, and their links lead somewhere.

A `sh` or `python` block is run. A `console` block needs something that a test cannot supply.
"""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

import fleetfuse
from fleetfuse.cli import main
from fusion_core.models import KINDS
from fusion_core.scenario import schema

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def text_of(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(page):
    return re.findall(r"^```(sh|python|toml)\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_the_examples_run(page, tmp_path, request):
    if "Occupancy_Estimation.csv" in "".join(code for _, code in blocks(page)):
        source = request.getfixturevalue("recordings") / "room/Occupancy_Estimation.csv"
        (tmp_path / source.name).symlink_to(source)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": path}, "check": True, "timeout": 200}
    for language, code in blocks(page):
        if language == "sh":
            subprocess.run(["bash", "-ec", code], **options)
        elif language == "toml":
            (tmp_path / "example.toml").write_text(code, encoding="utf-8")
            subprocess.run(["fleetfuse", "theory", "example.toml"], **options)
    if program := "".join(code for language, code in blocks(page) if language == "python"):
        (tmp_path / "example.py").write_text(program, encoding="utf-8")
        subprocess.run([sys.executable, "example.py"], **options)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        file = PAGES[page].parent / (target or page)
        assert file.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_page_of_commands_is_what_make_docs_writes():
    page = runpy.run_path(ROOT / "docs/write_commands.py")["page"]
    assert text_of("commands.md") == "\n".join(page()) + "\n"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The folders that examples give to --folder: those in `depot`, and `.`."""
    folder = tmp_path_factory.mktemp("site")
    fleetfuse.provision("road", out=folder / "depot", hosts="127.0.0.1")
    shutil.copy(folder / "depot/operator/fleetfuse.env", folder)
    return folder


@pytest.mark.parametrize("name", main.commands)
def test_a_command_explains_each_flag_and_its_examples_parse(name, site, monkeypatch):
    command = main.commands[name]
    flags = [each for each in command.params if isinstance(each, click.Option)]
    assert [flag.name for flag in flags if not re.match(r"[^[]", flag.help or "")] == []
    examples = re.findall(rf"fleetfuse {name} ([^&\n]*)", command.help.replace("\\\n", ""))
    assert examples
    for example in examples:
        with monkeypatch.context() as patch:
            patch.chdir(site)
            patch.setattr(os, "environ", dict(os.environ))
            command.make_context(name, shlex.split(example))


def test_every_scenario_key_is_documented():
    structs = [schema.ScenarioKeys, schema.AgentKeys, schema.InterventionKeys, *KINDS.values()]
    structs += [schema.LinkKeys, schema.OutageKeys, schema.FaultKeys]
    keys = {key for struct in structs for key in struct.__struct_fields__}
    assert [key for key in keys if f"`{key}`" not in text_of("scenario.md")] == []
