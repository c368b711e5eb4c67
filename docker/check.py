"""Builds the images and runs a testbed in them, on a machine without a Docker engine.

    sudo python docker/check.py [BASE]

It needs buildah, docker-compose and ip. Each service runs with the user, command, variables, mounts
and health check that Compose reads from the file. All share one new network namespace. Compose's
order of starting, its limits on CPU and memory, and its read-only root are not applied.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import fleetfuse

ROOT = Path(__file__).parents[1]
IMAGES = {"fleetfuse": [], "fleetfuse-broker": ["--target", "broker"]}
OWNER = 1234  # of the testbed: neither root nor the images' own user
ROUNDS = 600


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


class Testbed:
    def __init__(self, scratch: Path, base: list[str], stack: ExitStack) -> None:
        self._scratch, self._stack = scratch, stack
        self._buildah = ["buildah", "--root", str(scratch / "images"), "--storage-driver", "vfs"]
        self._images = {name: self._build(name, [*base, *flags]) for name, flags in IMAGES.items()}

        self.folder = scratch / "testbed"
        self.folder.mkdir()
        os.chown(self.folder, OWNER, OWNER)
        self.log = fleetfuse.compose("road", out=self.folder, rounds=ROUNDS).log
        compose = ["docker-compose", "--file", f"{self.folder}/compose.yaml", "--profile", "*"]
        self.services = json.loads(output(*compose, "config", "--format", "json"))["services"]

        self._network = f"fleetfuse-check-{os.getpid()}"
        output("ip", "netns", "add", self._network)
        stack.callback(output, "ip", "netns", "delete", self._network)
        output("ip", "-netns", self._network, "link", "set", "lo", "up")
        (scratch / "hosts").write_text("127.0.0.1 localhost broker\n")

    def _build(self, image: str, flags: list[str]) -> tuple[str, list[str]]:
        """A working container of the image, and its entrypoint."""
        flags = [*flags, "--isolation", "chroot", "--file", str(ROOT / "docker/Dockerfile")]
        subprocess.run([*self._buildah, "build", *flags, "--tag", image, ROOT], check=True)
        config = json.loads(output(*self._buildah, "inspect", image))["OCIv1"]["config"]
        assert config["User"] == "65532:65532"
        container = output(*self._buildah, "from", "--pull-never", image)
        files = Path(output(*self._buildah, "mount", container))
        print(f"{image}: {output('du', '-sm', files).split()[0]} MiB")
        return container, config["Entrypoint"]

    def _inside(self, name: str, command: list[str]) -> list[str]:
        service = self.services[name]
        container, _ = self._images[service["image"]]
        (tmp := self._scratch / f"tmp-{name}").mkdir(exist_ok=True)
        tmp.chmod(0o1777)
        mounts = [f"{tmp}:/tmp", f"{self._scratch / 'hosts'}:/etc/hosts:ro"]
        for volume in service["volumes"]:
            source = self._scratch / volume["source"]
            if volume["type"] == "volume" and not source.exists():  # as Docker fills a new one
                files = output(*self._buildah, "mount", container)
                shutil.copytree(files + volume["target"], source)
            mounts.append(f"{source}:{volume['target']}:{'ro' if 'read_only' in volume else 'rw'}")
        return [
            *("nsenter", f"--net=/run/netns/{self._network}", *self._buildah, "run"),
            *("--isolation=chroot", "--no-hosts", f"--user={service['user']}"),
            f"--workingdir={service['working_dir']}",
            *(f"--volume={mount}" for mount in mounts),
            *(f"--env={key}={value}" for key, value in service.get("environment", {}).items()),
            *(container, "--", *command),
        ]

    def command(self, name: str, *arguments: str) -> list[str]:
        service = self.services[name]
        entrypoint = service["entrypoint"] or self._images[service["image"]][1]
        return self._inside(name, [*entrypoint, *(arguments or service["command"])])

    def start(self, name: str) -> "subprocess.Popen[bytes]":
        process = subprocess.Popen(
            self.command(name), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        )
        self._stack.callback(process.wait)
        self._stack.callback(process.terminate)
        return process

    def is_healthy(self, name: str) -> bool:
        form, *words = self.services[name]["healthcheck"]["test"]
        command = self._inside(name, ["sh", "-c", *words] if form == "CMD-SHELL" else words)
        return subprocess.run(command, capture_output=True).returncode == 0

    def await_health(self, name: str) -> None:
        deadline = time.monotonic() + 60
        while not self.is_healthy(name):
            assert time.monotonic() < deadline, f"{name} did not become healthy"
            time.sleep(0.5)


def check(testbed: Testbed) -> None:
    agents = [name for name in testbed.services if name.startswith("agent-")]
    assert not testbed.is_healthy("broker")
    testbed.start("broker")
    testbed.await_health("broker")
    processes = [testbed.start(name) for name in [*agents, "server"]]
    for name in [*agents, "server"]:
        testbed.await_health(name)
    status = json.loads(output(*testbed.command("operator", "watch", "--json")))
    assert len(status["agents"]) == len(agents)
    assert all(agent["fused"] for agent in status["agents"])
    assert [process.wait(timeout=180) for process in processes] == [0] * len(processes)

    analysis = output(*testbed.command("analysis"))
    print(analysis)
    assert analysis.startswith(f"{ROUNDS} ")
    assert (testbed.folder / f"results/{testbed.log}.html").stat().st_uid == OWNER
    assert not testbed.is_healthy(agents[0])


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        check(Testbed(Path(scratch), [f"--build-arg=BASE={base}" for base in sys.argv[1:]], stack))
    print(
        "The testbed ran. An error just above is how buildah reports that the broker was stopped."
    )
