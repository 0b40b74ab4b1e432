"""Real processes, and tiny real runs."""

import csv
import json
import os
import signal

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
    assert first.status == 1 and "1 failed and 1 blocked" in first.err
    assert "broken on purpose" in first.err  # from the end of the log
    assert list(states(first).values()) == ["blocked", "finished", "failed", "finished"]

    (project.out / "results.csv").write_text("my edits")
    project.write('strategy = ["direct", "filtered"]')
    second = csi("sweep", project.file, "--out", project.out)
    assert second.status == 0 and second.err.count("started") == 1
    assert list(project.attempts().values()) == [[0]] * 3  # one seed model and two runs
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
