"""Workers on a Slurm cluster, through submitit: one Slurm job a job."""

import runpy
import shlex
import shutil
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

from csi_theory.errors import InputError
from csi_theory.sweeps.directory import SweepDirectory
from csi_theory.sweeps.guard import guard
from csi_theory.sweeps.jobs import Job, environment

DEFAULT_JOBS = 64
MOST_TIMEOUTS = 100
WARNING_SECONDS = 30  # before the time limit, when a job puts itself back in the queue
PATIENCE_SECONDS = 10  # for a shared file system to show what an ended job wrote


@dataclass
class Command(submitit.helpers.Checkpointable):
    """What a node executes. Being checkpointable, it is requeued as it is, and the run resumes."""

    arguments: list[str]

    def __call__(self) -> None:
        # In this process, not a child, so that submitit's signal handlers cover the run.
        sys.argv = ["csi", *self.arguments]
        try:
            runpy.run_module("csi_theory", run_name="__main__")
        except SystemExit as stop:
            if stop.code:
                raise


class Slurm:
    pause = 5.0

    def __init__(
        self,
        partition: str,
        minutes: int,
        gpus: int,
        options: Mapping[str, str | bool],
        device: str | None,
        jobs: int | None,
        threads: int,
    ) -> None:
        if missing := [tool for tool in ("sbatch", "squeue", "scancel") if not shutil.which(tool)]:
            raise InputError(f"--partition needs Slurm, but {missing[0]} is not on the PATH")
        self.capacity, self._device, self._threads = jobs or DEFAULT_JOBS, device, threads
        self._name = f"csi-{uuid.uuid4().hex[:8]}"  # of all our jobs, and no others
        exports = [f"export {k}={shlex.quote(v)}" for k, v in environment(threads).items()]
        self._parameters: dict[str, Any] = {
            "job_name": self._name,
            "partition": partition,
            "time": minutes,
            "cpus_per_task": threads,
            "signal_delay_s": WARNING_SECONDS,
            "stderr_to_stdout": True,
            "setup": exports,
            "additional_parameters": {"requeue": True, **options},
        } | ({"gres": f"gpu:{gpus}"} if gpus else {})
        self._running: dict[Job, str] = {}
        self._gone: dict[Job, float] = {}
        self._refused: dict[Job, str] = {}
        self._accepted = False

    @contextmanager
    def open(self, directory: SweepDirectory) -> Iterator[None]:
        self._directory = directory
        folder = directory.logs / "slurm"
        self._executor = submitit.SlurmExecutor(folder, max_num_timeout=MOST_TIMEOUTS)
        self._executor.update_parameters(**self._parameters)
        # submitit ignores the SIGTERM of a plain scancel, so runs are interrupted first.
        cancel = f"scancel --quiet --name={self._name}"
        with guard(f"{cancel} --state=RUNNING --signal=INT 2>/dev/null; {cancel}"):
            yield

    def start(self, job: Job) -> Path:
        arguments = job.arguments(self._directory.prepare(job), self._device, self._threads)
        try:
            submitted = self._executor.submit(Command(arguments))
        except FailedJobError as error:
            if not self._accepted:  # all jobs ask for the same resources
                raise InputError(f"Slurm refuses these options: {error}") from None
            log = self._directory.log(job)
            log.write_text(f"{error}\n", encoding="utf-8")
            self._refused[job] = "Slurm refused it"
            return log
        self._accepted, self._running[job] = True, submitted.job_id
        return submitted.paths.stdout

    def ended(self) -> dict[Job, str]:
        """A requeued job stays in the queue. This asks squeue, since sacct needs accounting."""
        command = ["squeue", "--all", "--noheader", "--format=%i", f"--name={self._name}"]
        queue = subprocess.run(command, capture_output=True, text=True, check=False)
        if queue.returncode:  # the controller is busy or restarting; the jobs go on
            return {}
        faults, self._refused = self._refused, {}
        for job, number in list(self._running.items()):
            if number in queue.stdout.split():
                continue
            waited = time.monotonic() - self._gone.setdefault(job, time.monotonic())
            if (finished := job.finished()) or waited > PATIENCE_SECONDS:
                faults[job] = "" if finished else f"Slurm job {number} ended unfinished"
                del self._running[job]
        return faults
