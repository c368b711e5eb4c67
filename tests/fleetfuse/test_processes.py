"""What becomes of a run's processes when something dies."""

import resource
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from tests.support import cli
from tests.support.fleets import trio_table
from tests.support.mosquitto import free_port


class Running:
    """A long run that has got under way."""

    def __init__(self, folder, *flags):
        self.run = folder / "run"
        scenario = cli.write_toml(folder / "s.toml", trio_table(rounds=10**6))
        self.launcher = subprocess.Popen(
            [*cli.COMMAND, "run", scenario, "--out", self.run, *flags],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        assert "of 1,000,000 rounds" in self.launcher.stderr.readline()
        self.children = {c.cmdline()[-1]: c for c in psutil.Process(self.launcher.pid).children()}
        header = None
        while self.launcher.poll() is None:
            size = sum(path.stat().st_size for path in self.run.iterdir())
            header = header or size
            if size > header + 5000:
                break
            with suppress(subprocess.TimeoutExpired):
                self.launcher.wait(0.05)

    def end(self):
        """The exit code and the last line, once no process is left."""
        _, errors = self.launcher.communicate(timeout=30)
        _, alive = psutil.wait_procs(self.children.values(), timeout=3)
        assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
        assert "Traceback" not in errors
        return self.launcher.returncode, errors.strip().rpartition("\n")[2]


@pytest.fixture
def running(tmp_path):
    started = Running(tmp_path)
    yield started
    started.launcher.kill()
    started.launcher.wait()


def test_after_ctrl_c_the_log_opens_and_no_process_is_left(running):
    assert len(running.children) == 5
    running.launcher.send_signal(signal.SIGINT)
    expected = f"error: interrupted; the rounds so far are logged in {running.run}"
    assert running.end() == (1, expected)
    result = cli.as_json("analyze", running.run)
    assert result["rounds"] > 10
    assert result["replay_error"] < 1e-9


def test_a_killed_launcher_leaves_no_process(running):
    running.launcher.kill()
    running.end()
    assert cli.as_json("analyze", running.run)["rounds"] > 10


@pytest.mark.parametrize("victim", ['agent "b"', "the fusion server", "the broker"])
def test_a_child_that_dies_ends_the_run_with_its_reason(running, victim):
    running.children[victim].kill()
    code, line = running.end()
    assert code == 1
    assert line.startswith(f"error: {victim} was killed by signal 9")


def test_an_agent_stays_under_45_mib(running):
    assert running.children['agent "a"'].memory_info().rss < 45 * 2**20


def test_a_broker_that_is_not_there_is_named_and_leaves_no_folder(tmp_path):
    url = f"mqtt://ann:secret@127.0.0.1:{free_port()}"
    done = cli.fleetfuse(
        "run", "road", "--processes", 1, "--broker", url, "--out", tmp_path / "run"
    )
    assert done.returncode == 1
    assert f"cannot connect to the broker at {url.replace('ann:secret@', '')}" in done.stderr
    assert "secret" not in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_log_that_cannot_grow_stops_the_run_and_still_opens(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    done = cli.fleetfuse("run", "road", "--processes", 1, "--out", tmp_path, preexec_fn=limit)
    assert done.returncode == 1
    assert "the fusion server stopped" in done.stderr
    assert "cannot write the log: File too large" in done.stderr
    assert cli.as_json("analyze", tmp_path)["rounds"] > 50
