"""What a one-node Slurm without accounting cannot show, with scripts in place of its commands."""

import os

import pytest

from csi_theory.errors import InputError, RunError
from csi_theory.learners.protocol import Machine
from csi_theory.sweeps.directory import SweepDirectory
from csi_theory.sweeps.jobs import Job
from csi_theory.sweeps.scheduler import execute

slurm = pytest.importorskip("csi_theory.sweeps.slurm")
POLICY = (
    "sbatch: error: Batch job submission failed: Job violates accounting/QOS policy"
    " (job submit limit, user's size and/or time limits)"
)


@pytest.fixture
def run_two_jobs(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(slurm.Slurm, "pause", 0.01)
    monkeypatch.setattr(slurm, "RETRY_SECONDS", 0.02)
    monkeypatch.setattr(slurm, "OUTAGE_SECONDS", 0.2)

    def run(said, refusal="", refused="none", squeue=""):
        """The calls of sbatch whose numbers match the pattern `refused` fail."""
        sbatch = f"""cd "$(dirname "$0")"; echo >> calls; n=$(grep -c '' calls)
            case $n in {refused}) echo "{refusal}" >&2; exit 1;; esac
            echo "Submitted batch job $n" """
        for name, script in {"sbatch": sbatch, "squeue": squeue, "srun": "", "scancel": ""}.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        directory, workers = (
            SweepDirectory(tmp_path / "out"),
            slurm.Slurm("p", 5, 0, {}, None, Machine(), said.append),
        )
        jobs = [Job(name, tmp_path / name, ["simulate"]) for name in "ab"]  # with nothing to make
        with directory.claim(), workers.open(directory):
            return execute(jobs, workers, said.append)

    return run


@pytest.mark.parametrize("refused", ["1|2|3", "2|3|4"], ids=["first-job", "later-job"])
@pytest.mark.parametrize("limit", ["QOSMaxSubmitJobPerUserLimit", "AssocGrpSubmitJobsLimit"])
def test_a_submission_limit_is_waited_out(run_two_jobs, limit, refused):
    said = []
    assert run_two_jobs(said, f"sbatch: error: {limit}\n{POLICY}", refused) == {}
    assert [sum(word in line for line in said) for word in (limit, "finished")] == [1, 2]


def test_a_limit_that_no_waiting_lifts_is_an_error(run_two_jobs):
    with pytest.raises(InputError, match="QOSMaxWallDurationPerJobLimit"):
        run_two_jobs([], f"sbatch: error: QOSMaxWallDurationPerJobLimit\n{POLICY}", "*")


def test_a_squeue_that_always_fails_is_named_at_once_and_ends_the_sweep(run_two_jobs):
    said = []
    with pytest.raises(RunError, match=r"squeue has failed.*Invalid user"):
        run_two_jobs(said, squeue="echo Invalid user >&2; exit 1")
    assert [line for line in said if "squeue" in line] == [
        "warning: squeue fails, so the sweep waits: Invalid user"
    ]


def test_the_profiles_account_is_still_billed(run_two_jobs, tmp_path, monkeypatch):
    monkeypatch.setenv("SBATCH_ACCOUNT", "mylab")
    run_two_jobs([])
    assert "#SBATCH --account=mylab" in next(tmp_path.glob("out/logs/slurm/*.sh")).read_text()
