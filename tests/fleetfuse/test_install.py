"""The project, installed away from its checkout."""

import json
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support.needs import lacking, program

ROOT = Path(__file__).parents[2]


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def git_url(_folder):
    program("git")
    if not (ROOT / ".git").exists():
        lacking("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs(tmp_path, source):
    venv.create(tmp_path / "env", symlinks=True)
    python, packages = tmp_path / "env/bin/python", next(tmp_path.glob("env/lib/*/site-packages"))
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--no-deps"]
    subprocess.run([*pip, source(tmp_path)], check=True)
    # Borrow the dependencies. A path named in a .pth file brings no editable install with it.
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    assert (packages / "fleetfuse/py.typed").exists()

    (tmp_path / "broker.py").write_text("raise SystemExit('a file of the user, not our package')")
    command = [
        tmp_path / "env/bin/fleetfuse",
        "run",
        "--rounds",
        "50",
        "--processes",
        "1",
        "--json",
    ]
    done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True)
    assert json.loads(done.stdout)["rounds"] == 50
