"""Where and how a plan's jobs run."""

import os
import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from logging import LogRecord
from pathlib import Path
from typing import Any

from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.learners.protocol import Machine
from csi_theory.log import logger
from csi_theory.numerals import read_whole
from csi_theory.paths import PathLike, to_path
from csi_theory.runs.experiment import Experiment
from csi_theory.store.directory import RunDirectory
from csi_theory.store.trust import require_trust
from csi_theory.sweeps.directory import SweepDirectory
from csi_theory.sweeps.job import Job
from csi_theory.sweeps.local import Local, find_devices
from csi_theory.sweeps.plan import Plan
from csi_theory.sweeps.report import Sweep, cost_report, status

NOWHERE = Path(os.devnull) / "sweep"  # cannot exist, so a dry run without `out` finds nothing done
OUR_SBATCH_OPTIONS = ("job-name", "output", "error", "signal", "array", "wrap")
TAIL_LINES = 15


@dataclass(frozen=True)
class Options:
    """The keywords of `sweep`, which `compare` and `reproduce` take too."""

    out: PathLike | None = None
    device: str | Sequence[str] = ()
    jobs: int | None = None
    threads: int = 1
    compile: bool = False
    trust_remote_code: bool = False
    trust_code: bool = False
    tensorboard: bool = False
    partition: str | None = None
    gpus: int | None = None
    minutes: int | None = None
    sbatch: str | Sequence[str] = ()
    dry_run: bool = False
    status: bool = False

    @contextmanager
    def planning(self, outputs: Collection[str] = ()) -> Iterator[Plan]:
        """A plan to add runs to. What several of them would log is logged once."""
        if sys.platform == "win32":
            raise InputError("training many runs needs Linux or macOS; on Windows, use WSL")
        if self.out is None and not self.dry_run:
            raise InputError("--out DIR is needed, to hold the runs")
        if self.partition is None and (self.sbatch or self.minutes or self.gpus is not None):
            raise InputError("--gpus, --minutes and --sbatch are for Slurm; add --partition NAME")
        trust = self.trust_remote_code, self.trust_code
        machine = Machine(None, self.threads, self.compile, *trust, self.tensorboard)
        plan = Plan(SweepDirectory(to_path(self.out or NOWHERE), outputs), machine)
        said: set[str] = set()

        def is_new(record: LogRecord) -> bool:
            count = len(said)
            said.add(record.getMessage())
            return len(said) > count

        logger.addFilter(is_new)
        try:
            yield plan
            plan.share_models()
        finally:
            logger.removeFilter(is_new)

    def execute(self, plan: Plan) -> Sweep:
        jobs = list(plan.jobs)
        if self.dry_run:
            return cost_report(jobs)
        if self.status:
            return Sweep([*map(status, jobs)])
        pending = [job for job in jobs if job.state in ("new", "begun")]
        for job in pending:
            job.order(plan.machine)  # refuses what cannot be pickled
        open_workers = self._workers(plan) if pending else None
        with plan.directory.claim():
            if open_workers:
                with open_workers() as workers:
                    _schedule(pending, workers)
        return Sweep([*map(status, jobs)], [plan.directory.table])

    def _workers(self, plan: Plan) -> Callable[[], Any]:
        """The options are checked now, before anything is written."""
        devices, jobs = words(self.device), self.jobs and read_whole(self.jobs, "jobs", 1)
        if self.partition is None:
            usable = find_devices(devices)
            return lambda: Local(usable, jobs, plan.machine)
        if len(devices) > 1:
            raise InputError("Slurm chooses each job's GPU; give --gpus 1 and at most one --device")
        options: dict[str, Any] = {"partition": self.partition, "time": self.minutes or 240}
        options |= {"gres": f"gpu:{self.gpus}"} if self.gpus else {}
        for pair in [self.sbatch] if isinstance(self.sbatch, str) else self.sbatch:
            key, equals, value = pair.strip().lstrip("-").partition("=")
            if not key or not pair.isprintable() or key.replace("_", "-") in OUR_SBATCH_OPTIONS:
                raise InputError(f"--sbatch cannot set {pair!r}")
            options[key] = value if equals else True
        if not shutil.which("sbatch"):
            raise InputError("--partition needs Slurm, but sbatch is not on the PATH")
        with importing("csi_theory"):
            from csi_theory.sweeps.slurm import Slurm
        # A job that was given a GPU must fail rather than train on the CPU.
        machine = replace(plan.machine, device=next(iter(devices), "cuda" if self.gpus else None))
        return lambda: Slurm(plan.directory.logs, options, jobs, machine)


def words(value: Any) -> list[str]:
    """The items of a keyword that takes one value, several, or a list as text."""
    several = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return " ".join(str(each) for each in several if each is not None).replace(",", " ").split()


def _schedule(jobs: Sequence[Job], workers: Any) -> None:
    """Start each job once those that it needs have ended. A failure stops only its dependants."""
    waiting, running = _longest_chains_first(jobs), dict[Job, float]()
    logger.info(f"{len(jobs)} jobs to run, {workers.capacity} at a time")
    for job in jobs:
        job.log.parent.mkdir(parents=True, exist_ok=True)
        job.log.touch()

    def report(job: Job, event: str, detail: str = "") -> None:
        log = logger.warning if event in ("failed", "blocked") else logger.info
        log(f"[{len(jobs) - len(waiting) - len(running)}/{len(jobs)}] {event:8} {job.name}{detail}")

    while waiting or running:
        for job in list(waiting):
            if any(other.state in ("new", "begun") for other in job.needs):
                continue
            if lost := [other for other in job.needs if not other.has_result]:
                waiting.remove(job)
                job.state, job.reason = "blocked", f"needs {lost[0].name}"
                report(job, "blocked", f": {job.reason}")
            elif len(running) < workers.capacity and workers.start(job):
                waiting.remove(job)
                running[job] = time.monotonic()
                report(job, "started")
        for job, outcome in workers.ended() if waiting or running else ():
            job.state, job.reason = outcome
            seconds = time.monotonic() - running.pop(job)
            if RunDirectory(job.folder).exists():  # a node may not share this user's home
                with suppress(InputError):
                    require_trust(job.folder, trust_code=True)
            detail = f" in {seconds:.0f} s"
            if job.state == "failed":
                tail = job.log.read_text("utf-8", "replace").splitlines()[-TAIL_LINES:]
                detail = "\n    ".join([f": {job.reason}. The end of {job.log}:", *tail])
            report(job, job.state, detail)


def _longest_chains_first(jobs: Sequence[Job]) -> list[Job]:
    """By the steps from a job's start to the end of all that waits for it."""
    dependants = defaultdict(list)
    for job in jobs:
        for other in job.needs:
            dependants[other].append(job)

    def chain(job: Job) -> int:
        if not isinstance(job.work, Experiment):
            return 0
        train, rounds = job.work.config.train, job.work.config.rounds
        own = train.steps * rounds or train.seed_steps
        return own + max(map(chain, dependants[job]), default=0)

    return sorted(jobs, key=chain, reverse=True)
