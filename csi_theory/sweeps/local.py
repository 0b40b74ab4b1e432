"""Workers on this machine: one process a job, on its cores or its GPUs."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.sweeps.directory import SweepDirectory
from csi_theory.sweeps.guard import guard
from csi_theory.sweeps.jobs import Job, environment


class Local:
    pause = 0.05

    def __init__(self, devices: Sequence[str], jobs: int | None, threads: int) -> None:
        """By default, one job for each GPU, or as many as the cores allow."""
        if jobs is None:
            jobs = max(1, _cores() // threads) if [*devices] == ["cpu"] else len(devices)
        self.capacity, self._threads = jobs, threads
        self._free = [devices[slot % len(devices)] for slot in range(jobs)]
        self._running: dict[Job, tuple[subprocess.Popen[bytes], str]] = {}

    @contextmanager
    def open(self, directory: SweepDirectory) -> Iterator[None]:
        self._directory = directory
        try:
            # Jobs join the guard's process group. A run may be killed at any point.
            with guard("kill -s KILL 0") as self._group:
                yield
        finally:
            for process, _ in self._running.values():
                process.kill()
                process.wait()

    def start(self, job: Job) -> Path:
        device, log = self._free.pop(0), self._directory.log(job)
        arguments = job.arguments(self._directory.prepare(job), device, self._threads)
        with log.open("ab") as output:
            process = subprocess.Popen(
                [sys.executable, "-m", "csi_theory", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=os.environ | environment(self._threads),
                process_group=self._group,
            )
        self._running[job] = process, device
        return log

    def ended(self) -> dict[Job, str]:
        faults = {}
        for job, (process, device) in list(self._running.items()):
            if (status := process.poll()) is not None:
                del self._running[job]
                self._free.append(device)
                fault = f"exit status {status}" if status > 0 else f"killed by signal {-status}"
                faults[job] = fault if status else ""
        return faults


def find_devices(names: Sequence[str]) -> list[str]:
    """The named devices, each tried. 'cuda' means every GPU, and so does no name if any exists."""
    with importing("neural"):
        from neural.hardware import choose_hardware as hardware
    found = []
    for name in [str(hardware(name).device) for name in names] or [str(hardware().device)]:
        if name != "cuda":
            found.append(name)
            continue
        with suppress(InputError):
            for index in count():
                found.append(str(hardware(f"cuda:{index}").device))
    return found


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
