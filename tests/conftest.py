import io
import os
import shutil
import sys
from typing import NamedTuple

import pytest
from filelock import FileLock

from csi_theory.cli.main import csi as group
from csi_theory.cli.main import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def csi(capsys, monkeypatch):
    """Run the `csi` command in this process."""

    def call(*arguments, stdin=""):
        data = stdin if isinstance(stdin, bytes) else stdin.encode()
        monkeypatch.setattr(sys, "argv", ["csi", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data), encoding="utf-8"))
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return Result(stop.value.code, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def tiny():
    """Flags for a run that learns nothing and is over in a moment."""
    settings = {
        "strategy": "unfiltered",  # a filter would reject all that such a model says
        "data.seed_examples": 40,
        "data.examples": 20,
        "test.problems": 10,
        "test.slice_problems": 3,
        "train.seed_steps": 6,
        "train.steps": 6,
        "model.width": 16,
    }
    return ["--preset=smoke", "--device=cpu", *(f"--set={k}={v}" for k, v in settings.items())]


@pytest.fixture(scope="session")
def adder(tmp_path_factory):
    """A real run of addition, self-improved from 4 digits to 8."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base  # workers train it once
    out = shared / "adder"
    with FileLock(shared / "adder.lock"):
        arguments = ["run", "addition", "--preset=smoke", "--device=cpu", f"--out={out}"]
        group.main(arguments, standalone_mode=False)
        return shutil.copytree(out, tmp_path_factory.mktemp("runs") / "addition")


@pytest.fixture
def no_pictures(monkeypatch):
    """Drawing takes longer than a tiny run does."""
    monkeypatch.setattr("paper_figs.one_run.draw_run", lambda results, folder: None)
