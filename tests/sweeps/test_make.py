"""The Makefile's choices, and how `make gpu` keeps to its time."""

import runpy
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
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


@pytest.fixture
def loan(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    return runpy.run_path(str(ROOT / "benchmarks/gpu.py"))["Loan"](tmp_path, 5)


def test_a_step_that_ran_out_of_time_is_repeated_and_a_finished_one_is_not(loan, tmp_path):
    note = f"open({str(tmp_path / 'calls')!r}, 'a').write('x')"
    loan.deadline = time.monotonic() + 0.5
    with pytest.raises(subprocess.TimeoutExpired):
        loan.once("step", "-c", "import time; time.sleep(60)")
    assert time.monotonic() < loan.deadline + 15
    loan.deadline += 300
    assert loan.once("step", "-c", note) and loan.once("step", "-c", note)
    assert (tmp_path / "calls").read_text() == "x"
    assert not loan.once("other", "-c", "raise SystemExit(1)")


def test_figures_are_drawn_from_the_archive_which_has_no_weights(csi, loan, tmp_path):
    shutil.copytree(Path(__file__).parent / "stored/format-1/sweep", tmp_path / "sweep")
    with tarfile.open(loan.archive()) as archive:
        assert not any("round-" in name or "borrowed" in name for name in archive.getnames())
        archive.extractall(tmp_path / "home", filter="data")
    result = csi("figures", "--runs", tmp_path / "home/results", "--out", tmp_path / "figures")
    assert result.status == 0 and "addition-base.png" in result.out
