"""Workers on a Slurm cluster, through submitit: one Slurm job a job."""

import io
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

from csi_theory.errors import InputError, RunError
from csi_theory.learners.protocol import Machine
from csi_theory.sweeps.directory import SweepDirectory
from csi_theory.sweeps.guard import guard
from csi_theory.sweeps.jobs import Job, environment

DEFAULT_JOBS = 64
MOST_TIMEOUTS = 100
WARNING_SECONDS = 30  # before the time limit, when a job puts itself back in the queue
PATIENCE_SECONDS = 10  # for a shared file system to show what an ended job wrote
RETRY_SECONDS = 30  # after a refusal that may pass
REMIND_SECONDS = 600  # between warnings of the same trouble
OUTAGE_SECONDS = 3600  # for which squeue may fail before the sweep gives up
OUR_OPTIONS = ("job-name", "output", "error", "signal", "array", "wrap")
TEMPORARY_REFUSAL = re.compile(
    r"(Max|Grp)Submit|timed out|Unable to contact|temporarily|Zero Bytes|in standby", re.IGNORECASE
)


@dataclass
class NodeCommand(submitit.helpers.Checkpointable):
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
        jobs: int | None,
        machine: Machine,
        say: Callable[[str], None],
    ) -> None:
        for tool in ("sbatch", "squeue", "scancel"):
            if not shutil.which(tool):
                raise InputError(f"--partition needs Slurm, but {tool} is not on the PATH")
        self.capacity, self._machine, self._say = jobs or DEFAULT_JOBS, machine, say
        self._name = f"csi-{uuid.uuid4().hex[:8]}"  # of all our jobs, and no others
        exports = [f"export {k}={shlex.quote(v)}" for k, v in environment(machine.threads).items()]
        # Some sites ask for these in the shell's profile, and they change no job's resources.
        asked = {"account": os.getenv("SBATCH_ACCOUNT"), "qos": os.getenv("SBATCH_QOS")}
        billing = {option: value for option, value in asked.items() if value}
        self._parameters: dict[str, Any] = {
            "job_name": self._name,
            "partition": partition,
            "time": minutes,
            "cpus_per_task": machine.threads,
            "signal_delay_s": WARNING_SECONDS,
            "stderr_to_stdout": True,
            "setup": exports,
            "additional_parameters": {"requeue": True, **billing, **options},
        } | ({"gres": f"gpu:{gpus}"} if gpus else {})
        self._running: dict[Job, str] = {}
        self._gone: dict[Job, float] = {}
        self._refused: dict[Job, str] = {}
        self._accepted = False
        self._retry_at = 0.0
        self._failing_since: float | None = None
        self._warned: dict[str, float] = {}

    @contextmanager
    def open(self, directory: SweepDirectory) -> Iterator[None]:
        self._directory = directory
        folder = directory.logs / "slurm"
        self._executor = submitit.SlurmExecutor(folder, max_num_timeout=MOST_TIMEOUTS)
        self._executor.update_parameters(**self._parameters)
        # submitit ignores the SIGTERM of a plain scancel, so runs are interrupted first.
        cancel = f"scancel --quiet --name={self._name}"
        with _own_options(), guard(f"{cancel} --state=RUNNING --signal=INT 2>/dev/null; {cancel}"):
            yield

    def start(self, job: Job) -> Path | None:
        if time.monotonic() < self._retry_at:
            return None
        arguments = job.arguments(self._directory.prepare(job), self._machine)
        try:
            with redirect_stderr(io.StringIO()):  # submitit prints the refusal that it raises
                submitted = self._executor.submit(NodeCommand(arguments))
        except FailedJobError as error:
            if TEMPORARY_REFUSAL.search(str(error)):
                self._retry_at = time.monotonic() + RETRY_SECONDS
                self._warn("Slurm takes no job now, so the sweep waits", str(error))
                return None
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
        if queue.returncode:
            self._tolerate(queue.stderr.strip() or f"exit status {queue.returncode}")
            return {}
        faults, self._refused, self._failing_since = self._refused, {}, None
        # A submission that timed out may have arrived all the same, and has since been repeated.
        strays = {*queue.stdout.split()} - {*self._running.values()}
        if strays:
            subprocess.run(["scancel", "--quiet", *strays], capture_output=True, check=False)
        for job, number in list(self._running.items()):
            if number in queue.stdout.split():
                continue
            job.note_end()
            waited = time.monotonic() - self._gone.setdefault(job, time.monotonic())
            if job.finished() or waited > PATIENCE_SECONDS:
                faults[job] = "" if job.finished() else f"Slurm job {number} ended unfinished"
                del self._running[job]
        return faults

    def _tolerate(self, fault: str) -> None:
        """The jobs keep running while the controller is busy or restarts, but it must come back."""
        self._failing_since = self._failing_since or time.monotonic()
        if time.monotonic() - self._failing_since > OUTAGE_SECONDS:
            raise RunError(
                f"squeue has failed for {OUTAGE_SECONDS / 60:.0f} minutes ({fault});"
                " once it works, the same command resumes the sweep"
            )
        self._warn("squeue fails, so the sweep waits", fault)

    def _warn(self, trouble: str, reason: str) -> None:
        if time.monotonic() >= self._warned.get(trouble, 0):
            self._warned[trouble] = time.monotonic() + REMIND_SECONDS
            self._say(f"warning: {trouble}: {' '.join(reason.split())}")


def read_sbatch(pairs: Iterable[str]) -> dict[str, str | bool]:
    options: dict[str, str | bool] = {}
    for pair in pairs:
        key, equals, value = pair.strip().lstrip("-").partition("=")
        if not key or not pair.isprintable() or key.replace("_", "-") in OUR_OPTIONS:
            raise InputError(f"--sbatch cannot set {pair!r}")
        options[key] = value if equals else True
    return options


@contextmanager
def _own_options() -> Iterator[None]:
    """Hide the variables that Slurm's commands take as options, such as an outer job's."""
    reaching = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
    kept = {name: os.environ[name] for name in reaching if name in os.environ}
    filters = [name for name in os.environ if name.startswith(("SQUEUE_", "SCANCEL_"))]
    with submitit.helpers.clean_env(filters):
        os.environ.update(kept)
        yield
