import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# Files beside the task steer its runs: `hold` parks round 2, and `break` crashes it.
TASK = """
import os, sys, time
from pathlib import Path
from csi_theory import Rule, Task

HERE = Path(__file__).parent

class Reverse(Task):
    def sample(self, size, rng):
        return "".join(rng.choices("abcdefghij", k=size))
    def solve(self, x):
        if "run" in sys.argv and (HERE / "break").exists():
            raise RuntimeError("broken on purpose")
        if "run" in sys.argv and (HERE / "hold-at-once").exists():
            park("hold-at-once")
        return x[::-1]

class Halves(Rule):
    def split(self, x, rng):
        if len(x) == 6:
            park("hold")
        return x[: len(x) // 2], x[len(x) // 2 :]
    def combine(self, parts, labels):
        return labels[1] + labels[0]

def park(name):
    deadline = time.monotonic() + 120
    while (HERE / name).exists() and time.monotonic() < deadline:
        (HERE / f"parked-{os.getpid()}").touch()
        time.sleep(0.1)
"""
TINY = """
[base]
target = "reverse.py"
preset = "smoke"
seed_sizes = "2..4"
step = 1
data = { seed_examples = 100, examples = 10 }
test.problems = 10
model = { layers = 1, width = 32 }
train = { seed_steps = 60, steps = 4, seed_batch = 16, batch = 8 }
"""


class Project:
    """A user's folder, with a task and a sweep file."""

    def __init__(self, path):
        self.path, self.file, self.out = path, path / "sweep.toml", path / "out"
        self.processes = []
        path.mkdir()
        (path / "reverse.py").write_text(TASK)
        self.write("")

    def write(self, axes):
        self.file.write_text(f"{TINY}\n[axes]\n{axes}")

    def launch(self, *options):
        """The sweep as a process of its own, in its own group as a shell would start it."""
        command = [sys.executable, "-m", "csi_theory", "sweep", self.file, "--out", self.out]
        with (self.path / "output").open("w") as output:
            self.processes.append(
                subprocess.Popen(
                    [*command, *options], cwd=ROOT, stdout=output, stderr=output, process_group=0
                )
            )
        return self.processes[-1]

    def parked(self):
        return {int(file.name.removeprefix("parked-")) for file in self.path.glob("parked-*")}

    def alive(self):
        """The parked processes that still run."""
        command = ["ps", "-o", "stat=", "-p", ",".join(map(str, self.parked()))]
        states = subprocess.run(command, capture_output=True, text=True).stdout.split()
        return [state for state in states if not state.startswith("Z")]

    def attempts(self):
        """The round at which each attempt at each run began."""
        return {
            file.parent.relative_to(self.out / "runs").as_posix(): [
                attempt["first_round"] for attempt in json.loads(file.read_text())
            ]
            for file in self.out.glob("runs/*/*/attempts.json")
        }

    def wait(self, condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, (self.path / "output").read_text()
            time.sleep(0.1)


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "my project")
    yield project
    for process in project.processes:
        process.kill()
        process.wait()


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setitem(os.environ, "CUDA_VISIBLE_DEVICES", "")
