"""A sweep's folder that is old, damaged, or asked for more. The jobs run in this process."""

import csv
import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from csi_theory import InputError, compare, open_run
from csi_theory.config.presets import preset

STORED = Path(__file__).parent / "stored/format-1"


def table(out):
    with (out / "results.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def scores(out):
    keys = ("run", "round", "size", "slice", "correct", "total", "accuracy")
    return [[row[key] for key in keys] for row in table(out)]


def first_row(result):
    return json.loads(result.out)["runs"][0]


@pytest.fixture
def sweep(csi, project, inline):
    return lambda *options: csi("sweep", project.file, "--out", project.out, "--json", *options)


@pytest.fixture
def stored(csi, tmp_path, inline):
    """A copy of the released format's folder, and its command."""
    copy = shutil.copytree(STORED, tmp_path / "copy")
    return copy, lambda: csi("sweep", copy / "sweep.toml", "--out", copy / "sweep", "--json")


def test_the_stored_folder_opens_whole(stored, inline):
    copy, sweep = stored
    result = sweep()
    assert (result.status, result.err, first_row(result)["state"], inline) == (
        0,
        "",
        "finished",
        [],
    )
    assert scores(copy / "sweep") == scores(STORED / "sweep")
    for file in filter(Path.is_file, STORED.glob("sweep/runs/**/*")):
        assert (copy / file.relative_to(STORED)).read_bytes() == file.read_bytes()


@pytest.mark.parametrize("lost", ["round-01", ""], ids=["a-round", "the-run"])
def test_the_stored_folder_resumes_with_its_seed_model(stored, inline, lost):
    copy, sweep = stored
    shutil.rmtree(copy / "sweep/runs/addition/base" / lost)
    assert (sweep().status, len(inline)) == (0, 1)
    assert len(table(copy / "sweep")) == len(table(STORED / "sweep"))
    seed = "sweep/runs/addition/base/round-00/weights.safetensors"
    assert (copy / seed).read_bytes() == (STORED / seed).read_bytes()


def test_the_stored_folder_gets_more_rounds_after_its_preset_changed(stored, inline, monkeypatch):
    copy, sweep = stored
    newer = {"model.layers": 3, "train.batch": 4}
    monkeypatch.setattr("csi_theory.targets.load.preset", lambda *names: preset(*names) | newer)
    file = copy / "sweep.toml"
    file.write_text(file.read_text().replace("rounds = 1", "rounds = 2"))
    result = sweep()
    assert (result.status, first_row(result)["round"], len(inline)) == (0, 2, 1)
    assert "stored settings, not the preset's: model.layers = 1, train.batch = 48" in result.err
    assert scores(copy / "sweep")[:8] == scores(STORED / "sweep")
    assert (sweep().status, len(inline)) == (0, 1)


def test_a_new_seed_takes_the_preset_of_the_stored_runs(stored, inline, monkeypatch):
    copy, sweep = stored
    newer = {"model.layers": 3, "train.batch": 4}
    monkeypatch.setattr("csi_theory.targets.load.preset", lambda *names: preset(*names) | newer)
    file = copy / "sweep.toml"
    file.write_text(file.read_text() + "[axes]\nseed = [0, 1]")
    for _ in range(2):
        assert (sweep().status, len(inline)) == (0, 2)  # the new run and its seed model
    old, new = (open_run(copy / "sweep/runs/addition" / n).config for n in ("base", "seed=1"))
    assert replace(old, seed=1) == new


@pytest.mark.usefixtures("png_only")
def test_a_stored_comparison_needs_trust_once_and_gains_methods(tmp_path, inline, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(shutil.copytree(STORED.with_name("format-3"), tmp_path / "copy"))
    files = {"labelled": "short.csv", "unlabelled": "long.csv", "test": "test.csv"}
    again = partial(
        compare, "rule.py", learner="timid.py:Timid", seeds=0, out="comparison", **files
    )
    with pytest.raises(InputError, match="trust"):
        again()
    rows = again(methods="seed,inference", trust_code=True).rows()
    assert [row["mean"] for row in rows if row["size"] == "all"] == [0, 1, 1] and not inline
    result = again(methods="leaves,matched", trust_code=True)
    assert (result.exit_status, len(inline)) == (0, 1)  # and no seed model
    assert "tested on other problems" in str(result)  # so `matched` could not be paired with them
    assert (again(methods="leaves,matched").exit_status, len(inline)) == (0, 1)


@pytest.mark.parametrize("name", ["model/trainer", "tables.json", "examples.json.gz"])
def test_a_damaged_round_is_named_and_its_remedy_works(sweep, project, name):
    assert sweep().status == 0
    last, whole = project.out / "runs/reverse/base/round-02", table(project.out)
    (last / name).unlink()
    result = sweep()
    assert (result.status, first_row(result)["state"]) == (1, "damaged")
    assert f"{name} is missing; delete round-02" in first_row(result)["reason"]
    assert table(project.out) == whole or "results.csv lacks reverse/base" in result.err
    shutil.rmtree(last)
    assert (sweep().status, table(project.out)) == (0, whole)


def test_a_damaged_run_of_another_sweep_file_does_not_thin_the_results_in_silence(sweep, project):
    project.write("seed = [0, 1]")
    sweep()
    whole = table(project.out)
    project.write("seed = [0]")
    (project.out / "runs/reverse/seed=1/metrics.csv").write_text("round,size,slice,correct,total\n")
    assert (sweep().status, table(project.out)) == (0, whole)
    (project.out / "runs/reverse/seed=1/config.json").write_text("{")
    assert "results.csv lacks reverse/seed=1" in sweep().err


def test_a_users_prints_and_names_stay_text(sweep, project):
    task, learner = project.path / "reverse.py", project.path / "learners/reverser.py"
    noisy = task.read_text().replace("        return x[::-1]", "        return print(1) or x[::-1]")
    (project.path / "=1+1.py").write_text(f"print('loading')\n{noisy}")
    learner.write_text(f"print('loading')\n{learner.read_text()}")
    project.write('target = ["=1+1.py"]\n[[block]]\nname = "+A1"')
    for options in (["--dry-run"], [], ["--status"]):
        result = sweep(*options)
        assert first_row(result)["run"].startswith("+A1/") and "loading" in result.err
    row = table(project.out)[0]
    assert (row["run"][:5], row["target"]) == ("'+A1/", "'=1+1.py:Halves")


def test_the_options_of_a_run_reach_the_jobs(sweep, inline):
    assert sweep("--compile", "--trust-remote-code", "--threads=2").status == 0
    machines = {call.args[-1] for call in inline}
    assert [(m.threads, m.compile, m.trust_remote_code) for m in machines] == [(2, True, True)]
