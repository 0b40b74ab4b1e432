"""Real processes, and tiny real runs."""

import csv
import json
import os
import signal
import subprocess
import sys

import pytest


def states(result):
    return {row["run"]: row["state"] for row in json.loads(result.out)["runs"]}


def test_a_sweep_survives_a_failure_and_then_runs_only_what_is_new(csi, project):
    broken = project.path / "broken"
    broken.mkdir()
    (broken / "crash.py").write_text((project.path / "reverse.py").read_text())
    (broken / "break").touch()
    project.out.mkdir()
    (project.out / "notes.txt").write_text("mine")
    project.write('target = ["broken/crash.py", "reverse.py"]\nstrategy = ["filtered"]')
    first = csi("sweep", project.file, "--out", project.out, "--json")
    assert first.status == 1
    assert "broken on purpose" in first.err  # from the end of the log
    assert list(states(first).values()) == ["blocked", "finished", "failed", "finished"]

    (project.out / "results.csv").write_text("my edits")
    project.write('strategy = ["direct", "filtered"]')
    second = csi("sweep", project.file, "--out", project.out)
    assert second.status == 0 and second.err.count("started") == 1
    attempts = {name: a for name, a in project.attempts().items() if "crash" not in name}
    assert list(attempts.values()) == [[0]] * 3  # one seed model and two runs
    weights = project.out.glob("runs/*/*/round-00/model/trainer")
    assert len({file.read_bytes() for file in weights}) == 1
    assert (project.out / "notes.txt").read_text() == "mine"
    assert (project.out / "results-edited-1.csv").read_text() == "my edits"

    with (project.out / "results.csv").open() as file:
        table = list(csv.DictReader(file))
    for strategy in ("direct", "filtered"):
        with (project.out / f"runs/reverse/strategy={strategy}/metrics.csv").open() as file:
            own = list(csv.DictReader(file))
        assert [{k: r[k] for k in own[0]} for r in table if r["strategy"] == strategy] == own
    assert {row["run"].split("/")[0] for row in table} == {"reverse"}

    third = csi("sweep", project.file, "--out", project.out, "--json")
    assert (third.status, third.err, set(states(third).values())) == (0, "", {"finished"})
    plan = json.loads(csi("sweep", project.file, "--out", project.out, "--dry-run", "--json").out)
    assert (plan["jobs_to_run"], plan["flops"]) == (0, 0)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_no_run_outlives_the_sweep(csi, project, how):
    (project.path / "hold-at-once").touch()
    project.write("seed = [0, 1]")
    sweep = project.launch("--jobs", "2")
    project.wait(lambda: len(project.parked()) == 2)
    assert len(project.alive()) == 2
    assert "in use by another sweep" in csi("sweep", project.file, "--out", project.out).err
    assert csi("sweep", project.file, "--out", project.out, "--status").status == 0
    os.killpg(sweep.pid, how)
    assert sweep.wait(30) == (130 if how == signal.SIGINT else -how)
    project.wait(lambda: not project.alive(), 10)
    assert "Traceback" not in project.output()


def test_a_killed_job_fails_alone_whatever_an_earlier_attempt_logged(project):
    (project.path / "hold").touch()
    project.write("seed = [0, 1]")
    (project.out / "logs/reverse").mkdir(parents=True)
    (project.out / ".csi-sweep.json").write_text('{"logs": ""}')
    (project.out / "logs/reverse/seed=0.log").write_text("error: round 1 accepted none of 9\n")
    sweep = project.launch("--jobs", "1")
    project.wait(project.parked)
    os.kill(*project.parked(), signal.SIGKILL)
    (project.path / "hold").unlink()
    assert sweep.wait(60) == 1
    rows = [line.split() for line in project.output().splitlines() if line.startswith("reverse/")]
    assert [row[1] for row in rows] == ["failed", "finished"] and rows[0][-1] == "9"


NOTEBOOK = """
import pickle, sys
from csi_theory import Rule, Task, compare

class Reverse(Task):
    def sample(self, size, rng):
        return "".join(rng.choices(list(set("abcdefghij")), k=size))
    def solve(self, x):
        return x[::-1]

class Halves(Rule):
    def split(self, x, rng):
        return x[: len(x) // 2], x[len(x) // 2 :]
    def combine(self, parts, labels):
        return labels[1] + labels[0]

class State:
    fits = 0

class Counter:
    def __init__(self, key):
        self.key, self.state = key, State()
    def fit(self, rounds):
        self.state.fits += 1
    def predict(self, problems):
        return [x[::-1] for x in problems]
    def save(self, folder):
        (folder / "state").write_bytes(pickle.dumps(self.state))
        (folder / "fits").write_text(str(self.state.fits))
    def load(self, folder):
        self.state = pickle.loads((folder / "state").read_bytes())

key = sys.argv[1]
table = compare(
    Reverse(), Halves(), learner=Counter(key), teacher=lambda xs: [key and x[::-1] for x in xs],
    preset="smoke", seed_sizes="2..4", data={"seed_examples": 30}, seeds=0, methods="matched",
    out="out", device="cpu", jobs=2,
)
print({row["method"]: row["mean"] for row in table.rows() if row["size"] == "all"})
"""


def test_a_notebooks_classes_are_compared_and_leave_no_key(project):
    for hash_seed in "12":  # the sampler iterates over a set
        command = [sys.executable, "-c", NOTEBOOK, "sk-very-secret"]
        variables = os.environ | {
            "PYTHONPATH": os.pathsep.join(sys.path),
            "PYTHONHASHSEED": hash_seed,
        }
        done = subprocess.run(
            command, cwd=project.path, env=variables, capture_output=True, text=True
        )
        assert done.stdout == "{'filtered': 1.0, 'matched': 1.0}\n", done.stderr
    assert list(project.attempts().values()) == [[0]] * 3
    last = ("strategy=filtered,seed=0/round-02", "matched_rounds=2,seed=0/round-00")
    fits = [(project.out / "runs/methods" / name / "model/fits").read_text() for name in last]
    assert fits == ["3", "3"]
    files = [file for file in project.out.rglob("*") if file.is_file()]
    assert not [file for file in files if b"sk-very-secret" in file.read_bytes()]


def test_a_dry_run_counts_a_shared_seed_model_once_and_writes_nothing(csi, project):
    project.write('strategy = ["filtered", "unfiltered", "direct"]\nlearner = ["transformer"]')
    plan = json.loads(csi("sweep", project.file, "--out", project.out, "--dry-run", "--json").out)
    assert (plan["jobs_to_run"], plan["steps"]) == (4, 60 + 3 * 2 * 4)
    assert plan["flops"] > 0 and not project.out.exists()


@pytest.mark.parametrize("name", ["results.csv", "runs", "logs"])
def test_a_users_file_in_the_way_is_left_alone(csi, project, name):
    project.out.mkdir()
    (project.out / name).write_text("mine")
    result = csi("sweep", project.file, "--out", project.out)
    assert result.status == 2 and name in result.err
    assert [file.read_text() for file in project.out.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("axes", "options", "message"),
    [
        ("train.steps = [4, 0]", [], "train.steps must be"),
        ("", ["--device", "abacus"], "'abacus' cannot be used"),
        ("", ["--jobs", "1.000"], "ambiguous"),
        ('learner = ["gone.py:Model"]', [], "no such file"),
        ("", ["--minutes", "5"], "add --partition"),
        ("", ["--only", "x"], "no block tagged x"),
        ("", ["--partition", "p", "--sbatch", "job-name=x"], "cannot set"),
        ("", ["--partition", "p"], "sbatch is not on the PATH|'slurm' extra"),
    ],
)
def test_nothing_starts_after_a_mistake(csi, project, monkeypatch, axes, options, message):
    monkeypatch.setenv("PATH", str(project.path))
    project.write(axes)
    result = csi("sweep", project.file, "--out", project.out, *options)
    assert result.status == 2 and any(part in result.err for part in message.split("|"))
    assert result.err.count("\n") == 1 and not project.out.exists()
