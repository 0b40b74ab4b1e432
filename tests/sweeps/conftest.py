import json
import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from csi_theory.sweeps.job import attempt

ROOT = Path(__file__).parents[2]

# Files beside the task steer its runs: `hold` parks round 2, and `break` crashes it.
TASK = """
import os, sys, time
from pathlib import Path
from types import SimpleNamespace
from csi_theory import Rule, Task

HERE = Path(__file__).parent
IN_JOB = "job.serve()" in " ".join(sys.orig_argv) or "submitit.core._submit" in sys.orig_argv
if IN_JOB:  # drawing would take longer than such a run
    sys.modules["paper_figs.one_run"] = SimpleNamespace(draw_run=lambda *_: None)

class Reverse(Task):
    def sample(self, size, rng):
        return "".join(rng.choices("abcdefghij", k=size))
    def solve(self, x):
        if IN_JOB and (HERE / "break").exists():
            raise RuntimeError("broken on purpose")
        if IN_JOB and (HERE / "hold-at-once").exists():
            park("hold-at-once")
        return x[::-1]

class Halves(Rule):
    def split(self, x, rng):
        if IN_JOB and len(x) == 6:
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
# It needs no torch, so its runs start quickly. Its file tells which process trained it.
LEARNER = """
import os

class Reverser:
    def fit(self, rounds):
        self.trainer = str(os.getpid())
    def predict(self, problems):
        return [x[::-1] for x in problems]
    def save(self, folder):
        (folder / "trainer").write_text(self.trainer)
    def load(self, folder):
        self.trainer = (folder / "trainer").read_text()
"""
TINY = """
[base]
target = "reverse.py"
learner = "learners/reverser.py:Reverser"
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
        (path / "learners").mkdir()
        (path / "learners/reverser.py").write_text(LEARNER)
        self.write("")

    def write(self, axes):
        self.file.write_text(f"{TINY}\n[axes]\n{axes}")

    def launch(self, *options):
        """The sweep as a process of its own, in its own group as a shell would start it."""
        command = [sys.executable, "-m", "csi_theory", "sweep", self.file, "--out", self.out]
        with (self.path / "output").open("w") as output:
            self.processes.append(
                subprocess.Popen(
                    [*command, "--device=cpu", *options],  # or it imports torch, to look for GPUs
                    cwd=ROOT,
                    stdout=output,
                    stderr=output,
                    process_group=0,
                    # If pytest runs in a shell's background, Ctrl-C is inherited as ignored.
                    preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
                )
            )
        return self.processes[-1]

    def output(self):
        return (self.path / "output").read_text()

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
            assert time.monotonic() < deadline, self.output()
            time.sleep(0.1)


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "my project")
    yield project
    for process in project.processes:
        process.kill()
        process.wait()


@pytest.fixture
def inline(monkeypatch):
    """Jobs run in this process, one by one, and draw nothing. Returns their calls."""
    calls = []

    class Inline(ExitStack):
        capacity = 1

        def __init__(self, devices, jobs, machine):
            super().__init__()
            self.machine = machine

        def start(self, job):
            _, _, data = job.order(self.machine)
            calls.append(pickle.loads(data)[0])
            self.outcome = job, attempt(data)
            return True

        def ended(self):
            return [self.outcome]

    monkeypatch.setattr("csi_theory.sweeps.execution.Local", Inline)
    monkeypatch.setattr("csi_theory.sweeps.execution.find_devices", list)  # needs no torch
    monkeypatch.setattr("paper_figs.one_run.draw_run", lambda *_: None)
    return calls


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setitem(os.environ, "CUDA_VISIBLE_DEVICES", "")
