import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from filelock import FileLock

from csi_theory.runs import recorder
from csi_theory.store import storage
from csi_theory.store.directory import LOCK, RunDirectory

ROOT = Path(__file__).parents[2]
SAME = ["metrics.csv", "curve.csv", "counts.csv", "round-02/weights.safetensors"]


def outcome(folder):
    return [(folder / name).read_bytes() for name in SAME]


def contents(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def run(csi, tiny, no_pictures):
    return lambda out, *flags: csi("run", "addition", *tiny, *flags, "--out", out)


@pytest.fixture
def finished(run, tmp_path, tmp_path_factory):
    """A copy of a finished run, which is trained once."""
    original = tmp_path_factory.getbasetemp() / "finished-run"
    if not original.exists():
        assert run(original).status == 0
    return shutil.copytree(original, tmp_path / "finished")


def test_a_real_kill_changes_nothing(run, tiny, tmp_path):
    longer = "--set=train.steps=20"
    command = [sys.executable, "-m", "csi_theory", "run", "addition", *tiny, longer, "--out"]
    process = subprocess.Popen([*command, tmp_path / "killed"], cwd=ROOT)
    while process.poll() is None and not (tmp_path / "killed" / "round-00").exists():
        time.sleep(0.005)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    assert "resuming at round" in run(tmp_path / "killed", longer).err
    run(tmp_path / "whole", longer)
    assert outcome(tmp_path / "killed") == outcome(tmp_path / "whole")


def test_a_kill_during_a_write_changes_nothing(run, tmp_path, monkeypatch):
    """The folder is copied midway through each kind of write, checkpoints' included."""
    brief = ["--set=train.steps=2", "--set=train.seed_steps=2"]
    write, copies = storage._write, []

    def write_and_copy(file, data):
        write(file, data[: len(data) // 2])
        if file.name in ("weights.safetensors", ".csi-tmp-config.json", ".csi-tmp-metrics.csv"):
            copies.append(shutil.copytree(tmp_path / "run", tmp_path / f"copy-{len(copies)}"))
        write(file, data)

    with monkeypatch.context() as patch:
        patch.setattr(storage, "_write", write_and_copy)
        patch.setattr(recorder, "CHECKPOINT_SECONDS", 0)
        run(tmp_path / "run", *brief)
    run(tmp_path / "whole", *brief)
    logs = [run(copy, *brief).err for copy in copies]
    for number in range(3):
        assert any(f"round {number} resumes from its checkpoint" in log for log in logs)
    for copy in [tmp_path / "run", *copies]:
        assert outcome(copy) == outcome(tmp_path / "whole")
        assert not [*copy.glob("checkpoint*"), *copy.glob(".csi-tmp*")]


def test_a_weak_seed_model_resumes_from_its_checkpoint(run, tmp_path, monkeypatch):
    flags = ["--rounds=0", "--set=seed_accuracy=0.5"]
    save = RunDirectory.save_checkpoint

    def save_and_copy(self, number, step, files):
        save(self, number, step, files)
        if step == 3:
            shutil.copytree(self.path, tmp_path / "killed")

    with monkeypatch.context() as patch:
        patch.setattr(RunDirectory, "save_checkpoint", save_and_copy)
        patch.setattr(recorder, "CHECKPOINT_SECONDS", 0)
        run(tmp_path / "whole", *flags)
    assert "resumes from its checkpoint" in run(tmp_path / "killed", *flags).err
    assert RunDirectory(tmp_path / "killed").model(0) == RunDirectory(tmp_path / "whole").model(0)


def test_a_full_disk_is_named_and_the_run_resumes_later(run, tmp_path, monkeypatch):
    write = storage._write

    def fill_up(file, data):
        if "round-02" in str(file):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(file, data)

    with monkeypatch.context() as patch:
        patch.setattr(storage, "_write", fill_up)
        result = run(tmp_path)
    assert result.status == 1
    assert "No space left on device" in result.err
    assert RunDirectory(tmp_path).rounds() == 2
    assert run(tmp_path).status == 0


@pytest.mark.parametrize(
    "name",
    [
        "config.json",
        *(
            f"round-01/{n}"
            for n in ("weights.safetensors", "examples.json.gz", "tables.json", "SHA256SUMS")
        ),
    ],
)
def test_a_damaged_file_is_named_and_left_alone(run, finished, name):
    (finished / name).write_bytes((finished / name).read_bytes()[:40])
    before = contents(finished)
    result = run(finished)
    assert result.status == 2
    assert f"{finished / name} is damaged" in result.err
    assert contents(finished) == before


def test_a_missing_round_is_named_and_lost_tables_are_rebuilt(run, finished):
    before = outcome(finished)
    (finished / "metrics.csv").write_text("rubbish")
    (finished / "notes.txt").write_text("mine")
    assert run(finished).status == 0
    assert outcome(finished) == before
    assert (finished / "notes.txt").read_text() == "mine"
    shutil.rmtree(finished / "round-01")
    assert "round-01 is missing" in run(finished).err


def test_another_config_is_refused_but_other_threads_are_not(run, finished):
    before = contents(finished)
    result = run(finished, "--seed=1")
    assert (result.status, "seed is 0, not 1" in result.err) == (2, True)
    assert contents(finished) == before
    assert run(finished, "--threads=2").status == 0  # it is finished, so nothing trains


@pytest.mark.parametrize("name", ["thesis.tex", "metrics.csv", "config.json", ".hidden"])
def test_a_users_own_folder_is_left_alone(run, tmp_path, name):
    (tmp_path / name).write_text("{}")
    result = run(tmp_path)
    assert (result.status, name in result.err) == (2, True)
    assert contents(tmp_path) == {tmp_path / name: b"{}"}
    assert run(tmp_path / name).status == 2


def test_a_second_process_is_kept_out(run, tmp_path):
    with FileLock(tmp_path / LOCK):
        assert "in use by another process" in run(tmp_path).err
    assert run(tmp_path).status == 0


def test_a_borrowed_seed_model_gives_the_same_run_and_outlives_its_source(run, tmp_path, finished):
    run(tmp_path / "seed", "--rounds=0")
    refusal = run(tmp_path / "other", "--seed=1", "--seed-model", tmp_path / "seed")
    assert "does not suit this run (seed is 0, not 1)" in refusal.err
    run(tmp_path / "borrower", "--seed-model", tmp_path / "seed")
    shutil.rmtree(tmp_path / "seed")
    for number in range(3):
        shutil.rmtree(tmp_path / "borrower" / f"round-0{number}")
    assert run(tmp_path / "borrower").status == 0
    assert outcome(tmp_path / "borrower") == outcome(finished)


def test_a_newer_format_asks_for_an_upgrade(run, tmp_path):
    (tmp_path / "config.json").write_text('{"format": 99, "config": {"unknown": 1}}')
    assert "has format 99; upgrade csi" in run(tmp_path).err
