"""The Makefile's choices, and how `make gpu` keeps to its time."""

import os
import runpy
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest

from csi_theory.config.settings import read_toml
from csi_theory.sweeps.execution import Options
from csi_theory.sweeps.file import expand
from paper_figs import PAPER_SWEEP

ROOT = Path(__file__).parents[2]
GPU = runpy.run_path(str(ROOT / "benchmarks/gpu.py"))
BROKEN = """
class Broken:
    def fit(self, rounds): raise RuntimeError
    def predict(self, problems): return problems
    def save(self, folder): pass
    def load(self, folder): pass
"""
needs_make = pytest.mark.skipif(not shutil.which("make"), reason="needs make")


def recipe(*words):
    command = ["make", "--dry-run", *words]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout


@needs_make
def test_make_run_names_its_download_and_lets_the_user_choose(tmp_path):
    usual = recipe("run", f"VENV={tmp_path}")
    assert "several GB" in usual and "--quiet" not in usual and "--device" not in usual
    chosen = recipe("run", f"VENV={tmp_path}", "TORCH=cpu", "DEVICE=cpu")
    assert "several GB" not in chosen and '/whl/cpu"' in chosen and '--device "cpu"' in chosen
    assert "pip" not in recipe("gpu", f"VENV={tmp_path}")


@needs_make
def test_another_python_replaces_the_environments_interpreter(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / ".installed").touch()
    (python := tmp_path / "bin/python").symlink_to(sys.executable)
    same = ["run", f"VENV={tmp_path}", f"PYTHON={sys.executable}"]
    assert "venv" not in recipe(*same).replace(sys.executable, "")
    python.unlink()
    python.write_text("#!/bin/sh\necho /usr 3.9")
    python.chmod(0o755)
    assert f'rm -f "{tmp_path}/bin"/python' in recipe(*same)


@needs_make
def test_only_the_command_line_moves_the_output(monkeypatch):
    monkeypatch.setenv("OUT", "emptied")
    assert '--out "out/gpu"' in recipe("gpu")
    assert '--out "mine/gpu"' in recipe("gpu", "OUT=mine")


@pytest.fixture
def loan(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    return GPU["Loan"](tmp_path, 5)


def test_a_step_gets_a_share_of_one_call_and_is_never_repeated(loan, tmp_path):
    note = f"open({str(tmp_path / 'calls')!r}, 'a').write('x')"
    assert loan.once("step", "-c", note) == loan.once("step", "-c", note) == "done"
    assert loan.once("other", "-c", "raise SystemExit(1)") == "failed"
    loan.seconds, began = 1, time.monotonic()
    assert loan.once("slow", "-c", "import time; time.sleep(60)") == "too slow"
    assert time.monotonic() < began + 15
    assert loan.once("slow", "-c", note) == "too slow"
    assert (tmp_path / "calls").read_text() == "x"


def test_the_runs_stop_at_the_deadline(loan):
    loan.deadline = time.monotonic() + 0.2
    with pytest.raises(subprocess.TimeoutExpired):
        loan.python("-c", "import time; time.sleep(60)")
    assert time.monotonic() < loan.deadline + 15


@needs_make
def test_runs_are_compiled_only_when_asked(loan):
    assert '--compile "no"' in recipe("gpu")
    commands = []
    loan.python = lambda *arguments, **_: commands.append(arguments) or 0
    for compile in (False, True):
        assert GPU["work"](loan, "cuda", ["reproduce"], compile) == 0
        assert ("--compile" in commands[-1]) == compile


@pytest.mark.parametrize("failure", [None, "tests", "benchmark", "run"])
def test_the_deadline_hides_no_failure(loan, csi, tmp_path, failure):
    progress = "[0/2] started  a run\n"
    if failure == "run":
        (tmp_path / "broken.py").write_text(BROKEN)
        base = (
            f"target = '{ROOT / 'examples/reverse.py'}'\nlearner = 'broken.py:Broken'\nrounds = 0"
        )
        (tmp_path / "sweep.toml").write_text(f"[base]\n{base}")
        progress = csi(
            "sweep", tmp_path / "sweep.toml", "--device=cpu", "--out", tmp_path / "s"
        ).err
    elif failure:
        (tmp_path / f"{failure}-failed.txt").touch()

    def python(*arguments, output=None, limit=None):
        if "csi_theory" in arguments and "--status" not in arguments:
            os.write(output, progress.encode())
            raise subprocess.TimeoutExpired(arguments, 0)
        return 0

    loan.python = python
    assert GPU["work"](loan, "cuda", ["reproduce"], False) == bool(failure)


def test_all_three_paper_tasks_train_from_the_start_and_none_waits_for_another(tmp_path):
    table = read_toml(PAPER_SWEEP)
    table["base"]["preset"], table["axes"]["seed"] = "paper", [0]
    with Options(tmp_path).planning() as plan:
        plan.add((name, plan.load(spec)) for name, spec in expand(table, tags=["2"]))
    jobs = list(plan.jobs)
    first = sorted(job.run.config.target for job in jobs if not job.needs)
    assert first == ["addition", "addition", "multiplication", "run-length"]
    assert GPU["RUNS"].endswith(f"--jobs {len(first)}")
    assert not {*jobs[:3]} & {lender for job in jobs for lender in job.needs}


@pytest.mark.usefixtures("png_only")
def test_figures_are_drawn_from_the_archive_which_has_no_weights(csi, loan, tmp_path):
    shutil.copytree(Path(__file__).parent / "stored/format-1/sweep", tmp_path / "sweep")
    with tarfile.open(loan.archive()) as archive:
        assert not any("round-" in name or "borrowed" in name for name in archive.getnames())
        archive.extractall(tmp_path / "home", filter="data")
    result = csi("figures", "--runs", tmp_path / "home/results", "--out", tmp_path / "figures")
    assert result.status == 0 and "addition-base.png" in result.out
