"""Start each job once its lenders have finished and a worker is free."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from csi_theory.sweeps.directory import SweepDirectory
from csi_theory.sweeps.jobs import Job

TAIL_LINES = 15


class Workers(Protocol):
    """Where jobs execute."""

    capacity: int
    pause: float  # seconds between looks

    def open(self, directory: SweepDirectory) -> AbstractContextManager[None]:
        """No job outlives this context, nor this process."""

    def start(self, job: Job) -> Path | None:
        """Returns the job's log, or None if the job must be offered again later."""

    def ended(self) -> dict[Job, str]:
        """The jobs that have ended since the last call, each with its fault, or '' for none."""


class Setback(NamedTuple):
    state: Literal["failed", "blocked"]
    reason: str
    log: Path | None = None

    @property
    def is_stall(self) -> bool:
        """Whether the run ended because a round accepted no label, which a retry cannot change."""
        return self.log is not None and " accepted none of " in _tail(self.log)


def execute(
    jobs: Sequence[Job], workers: Workers, say: Callable[[str], None]
) -> dict[Job, Setback]:
    """Run `jobs`, preferring the earlier ones. A failure stops only the jobs that need it."""
    waiting, setbacks = list(jobs), dict[Job, Setback]()
    running: dict[Job, tuple[Path, float]] = {}
    unfinished = set(jobs)

    def report(job: Job, event: str, detail: str = "") -> None:
        over = len(jobs) - len(waiting) - len(running)
        say(f"[{over}/{len(jobs)}] {event:8} {job.name}{detail}")

    while waiting or running:
        for job in list(waiting):
            lost = [lender for lender in job.needs.values() if lender in setbacks]
            if lost:
                waiting.remove(job)
                setbacks[job] = Setback("blocked", f"needs {lost[0].name}")
                report(job, "blocked", f": {setbacks[job].reason}")
            elif len(running) < workers.capacity and unfinished.isdisjoint(job.needs.values()):
                damage = job.found.damage
                log = workers.start(job)
                if log is None:
                    break
                waiting.remove(job)
                running[job] = log, time.monotonic()
                report(job, "started", damage and f"; warning: {damage}")
        time.sleep(workers.pause if waiting or running else 0)
        for job, fault in workers.ended().items():
            log, began = running.pop(job)
            job.note_end()
            if fault:
                setbacks[job] = Setback("failed", fault, log)
                report(job, "failed", f": {fault}. The end of {log}:\n{_tail(log)}")
            else:
                unfinished.remove(job)
                report(job, "finished", f" in {time.monotonic() - began:.0f} s")
    return setbacks


def _tail(log: Path) -> str:
    text = log.read_text("utf-8", "replace") if log.exists() else ""
    return "\n".join(f"    {line}" for line in text.splitlines()[-TAIL_LINES:] or ["(empty)"])
