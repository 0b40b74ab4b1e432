"""What a one-node Slurm without accounting cannot show, with scripts in place of its commands."""

import os
import sys

import pytest

from csi_theory import InputError, RunError, open_run, sweep

slurm = pytest.importorskip("csi_theory.sweeps.slurm")
NODE = (
    "import sys, pathlib, csi_theory.sweeps.slurm as slurm;"
    " slurm.NodeJob(pathlib.Path(sys.argv[1]))()"
)
POLICY = (
    "sbatch: error: Batch job submission failed: Job violates accounting/QOS policy"
    " (job submit limit, user's size and/or time limits)"
)


@pytest.fixture
def run_two_jobs(project, monkeypatch):
    """A pretended node does each job at once, and has a home of its own."""
    monkeypatch.setenv("PATH", f"{project.path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_DATA_HOME", str(project.path / "home"))
    monkeypatch.setattr(slurm, "PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(slurm, "RETRY_SECONDS", 0.02)
    monkeypatch.setattr(slurm, "OUTAGE_SECONDS", 0.2)

    def run(refusal="", refused="none", squeue=""):
        """The calls of sbatch whose numbers match the pattern `refused` fail."""
        sbatch = f"""cd "$(dirname "$0")"; echo >> calls; n=$(grep -c '' calls)
            case $n in {refused}) echo "{refusal}" >&2; exit 1;; esac
            order=$(ls -t out/logs/slurm/orders | head -1); eval "$(grep ^export "$1")"
            XDG_DATA_HOME=node$n {sys.executable} -c "{NODE}" out/logs/slurm/orders/$order
            echo "Submitted batch job $n" """
        for name, script in {"sbatch": sbatch, "squeue": squeue, "srun": "", "scancel": ""}.items():
            (project.path / name).write_text(f"#!/bin/sh\n{script}\n")
            (project.path / name).chmod(0o755)
        return sweep(project.file, out=project.out, partition="p")

    return run


@pytest.mark.parametrize(
    ("limit", "refused"),
    [("QOSMaxSubmitJobPerUserLimit", "1|2|3"), ("AssocGrpSubmitJobsLimit", "2|3|4")],
)
def test_a_submission_limit_is_waited_out(run_two_jobs, caplog, limit, refused):
    result = run_two_jobs(f"sbatch: error: {limit}\n{POLICY}", refused)
    assert (result.exit_status, len(result.rows()), caplog.text.count(limit)) == (0, 2, 1)


def test_a_limit_that_no_waiting_lifts_is_an_error(run_two_jobs):
    with pytest.raises(InputError, match="QOSMaxWallDurationPerJobLimit"):
        run_two_jobs(f"sbatch: error: QOSMaxWallDurationPerJobLimit\n{POLICY}", "*")


def test_a_squeue_that_always_fails_ends_the_sweep(run_two_jobs):
    with pytest.raises(RunError, match=r"squeue has failed.*Invalid user"):
        run_two_jobs(squeue="echo Invalid user >&2; exit 1")


def test_the_account_is_billed_the_runs_are_trusted_and_no_order_is_left(
    run_two_jobs, project, monkeypatch
):
    monkeypatch.setenv("SBATCH_ACCOUNT", "mylab")
    assert run_two_jobs().exit_status == 0
    assert "#SBATCH --account=mylab" in next(project.out.glob("logs/slurm/*.sh")).read_text()
    assert open_run(project.out / "runs/reverse/base").predict(["ab"]) == ["ba"]
    assert not (project.out / "logs/slurm/orders").exists()
    assert not any(b"RunSpec" in file.read_bytes() for file in project.out.rglob("*.pkl"))
