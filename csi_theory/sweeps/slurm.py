"""Workers on a Slurm cluster, through submitit: one Slurm job a job."""

import io
import json
import os
import pickle
import re
import shlex
import shutil
import subprocess
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

from csi_theory.errors import InputError, RunError
from csi_theory.learners.protocol import Machine
from csi_theory.log import logger
from csi_theory.store import storage
from csi_theory.sweeps.job import Job, Outcome, carry_out, environment
from csi_theory.sweeps.local import guard

PAUSE_SECONDS = 5.0  # between looks at the queue
RETRY_SECONDS = 30  # after a refusal that may pass
PATIENCE_SECONDS = 10  # for a shared file system to show what an ended job wrote
OUTAGE_SECONDS = 3600  # for which squeue may fail before the sweep gives up
REACHING = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
TEMPORARY_REFUSAL = (
    r"(?i)(Max|Grp)Submit|timed out|Unable to contact|temporarily|Zero Bytes|standby"
)


@dataclass
class NodeJob(submitit.helpers.Checkpointable):
    """At its time limit it is requeued as it is, and the run resumes."""

    order: Path  # submitit leaves this object on disk, and an order may hold a user's keys

    def __call__(self) -> None:
        outcome = carry_out(pickle.loads(self.order.read_bytes()))
        storage.write_file(self.order.with_suffix(".json"), json.dumps(outcome).encode())


class Slurm(ExitStack):
    def __init__(
        self, logs: Path, options: Mapping[str, Any], jobs: int | None, machine: Machine
    ) -> None:
        """`options` are those of sbatch."""
        super().__init__()
        self.capacity, self._machine = jobs or 64, machine
        self._name = f"csi-{uuid.uuid4().hex[:8]}"  # of all our jobs, and no others
        self._running: dict[Job, tuple[Any, Path]] = {}
        self._gone: dict[Job, float] = {}
        self._refused: list[tuple[Job, Outcome]] = []
        self._accepted, self._retry_at, self._answered_at = False, 0.0, time.monotonic()
        self._warned: set[str] = set()
        # Some sites ask for these in the shell's profile, and they change no job's resources.
        billing = {key: os.getenv(f"SBATCH_{key.upper()}") for key in ("account", "qos")}
        self._executor = submitit.SlurmExecutor(logs / "slurm", max_num_timeout=100)
        self._executor.update_parameters(
            job_name=self._name,
            partition=options["partition"],
            time=options["time"],
            cpus_per_task=machine.threads,
            signal_delay_s=30,
            stderr_to_stdout=True,
            setup=[f"export {k}={shlex.quote(v)}" for k, v in environment(machine.threads).items()],
            additional_parameters={"requeue": True, **{k: v for k, v in billing.items() if v}}
            | {key: options[key] for key in options if key not in ("partition", "time")},
        )
        # Slurm's commands take variables as options, such as those of an outer job.
        kept = {name: os.environ[name] for name in REACHING if name in os.environ}
        filters = [name for name in os.environ if name.startswith(("SQUEUE_", "SCANCEL_"))]
        self.enter_context(submitit.helpers.clean_env(filters))
        os.environ.update(kept)
        # submitit ignores the SIGTERM of a plain scancel, so runs are interrupted first.
        self._orders, cancel = logs / "slurm" / "orders", f"scancel --quiet --name={self._name}"
        script = f"rm -rf {shlex.quote(str(self._orders))}; "
        self.enter_context(guard(f"{script}{cancel} -t RUNNING -s INT 2>/dev/null; {cancel}"))
        shutil.rmtree(self._orders, ignore_errors=True)
        self._orders.mkdir(mode=0o700, parents=True)

    def start(self, job: Job) -> bool:
        """False if the job must be offered again later."""
        if time.monotonic() < self._retry_at:
            return False
        order = self._orders / uuid.uuid4().hex
        order.write_bytes(pickle.dumps(job.order(self._machine)))
        try:
            with redirect_stderr(io.StringIO()):  # submitit prints the refusal that it raises
                self._running[job] = self._executor.submit(NodeJob(order)), order
            self._accepted = True
        except FailedJobError as error:
            if re.search(TEMPORARY_REFUSAL, str(error)):
                self._retry_at = time.monotonic() + RETRY_SECONDS
                self._warn(f"Slurm takes no job now, so the sweep waits: {error}")
                return False
            if not self._accepted:  # all jobs ask for the same resources
                raise InputError(f"Slurm refuses these options: {error}") from None
            self._refused.append((job, ("failed", f"Slurm refused it: {error}")))
        return True

    def ended(self) -> Iterator[tuple[Job, Outcome]]:
        """A requeued job stays in the queue. This asks squeue, since sacct needs accounting."""
        while self._refused:
            yield self._refused.pop()
        time.sleep(PAUSE_SECONDS)
        command = ["squeue", "--all", "--noheader", "--format=%i", f"--name={self._name}"]
        queue = subprocess.run(command, capture_output=True, text=True, check=False)
        now, queued = time.monotonic(), {*queue.stdout.split()}
        if queue.returncode and now - self._answered_at > OUTAGE_SECONDS:
            raise RunError(f"squeue has failed for an hour: {queue.stderr}")
        if queue.returncode:
            return self._warn(f"squeue fails, so the sweep waits: {queue.stderr}")
        self._answered_at = now
        # A submission that timed out may have arrived all the same, and has since been repeated.
        if strays := queued - {submitted.job_id for submitted, _ in self._running.values()}:
            subprocess.run(["scancel", "--quiet", *strays], capture_output=True, check=False)
        for job, (submitted, order) in list(self._running.items()):
            if submitted.job_id in queued:
                continue
            if order.with_suffix(".json").exists():
                del self._running[job]
                yield job, json.loads(order.with_suffix(".json").read_bytes())
            elif now - self._gone.setdefault(job, now) > PATIENCE_SECONDS:
                del self._running[job]
                yield job, ("failed", f"Slurm ended it unfinished; see {submitted.paths.stdout}")

    def _warn(self, trouble: str) -> None:
        if trouble not in self._warned:
            logger.warning(" ".join(trouble.split()))
        self._warned.add(trouble)
