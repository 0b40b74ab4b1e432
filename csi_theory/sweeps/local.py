"""Workers on this machine: one process a job, on its cores or its GPUs."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.learners.protocol import Machine
from csi_theory.sweeps.directory import SweepDirectory
from csi_theory.sweeps.guard import guard
from csi_theory.sweeps.jobs import Job, environment

TRY_DEVICE = "import sys, neural.hardware; neural.hardware.choose_hardware(sys.argv[1])"


class Local:
    pause = 0.05

    def __init__(self, devices: Sequence[str], jobs: int | None, machine: Machine) -> None:
        """By default, one job for each GPU, or as many as the cores allow."""
        if jobs is None:
            jobs = max(1, _cores() // machine.threads) if [*devices] == ["cpu"] else len(devices)
        self.capacity, self._machine = jobs, machine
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
        machine = replace(self._machine, device=device)
        arguments = job.arguments(self._directory.prepare(job), machine)
        with log.open("ab") as output:
            process = subprocess.Popen(
                [sys.executable, "-m", "csi_theory", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=os.environ | environment(machine.threads),
                process_group=self._group,
            )
        self._running[job] = process, device
        return log

    def ended(self) -> dict[Job, str]:
        faults = {}
        for job, (process, device) in list(self._running.items()):
            status = process.poll()
            if status is not None:
                del self._running[job]
                self._free.append(device)
                fault = f"exit status {status}" if status > 0 else f"killed by signal {-status}"
                faults[job] = fault if status else ""
        return faults


def find_devices(names: Sequence[str], say: Callable[[str], None]) -> list[str]:
    """The named devices, each tried. 'cuda' is every usable GPU, and the default if any exists."""
    if {*names} == {"cpu"}:
        return [*names]
    try:
        with importing("neural"):
            from neural.hardware import choose_hardware, count_gpus
    except InputError:
        if names:
            raise
        return ["cpu"]  # a user's own learner may need no torch
    gpus = [f"cuda:{index}" for index in range(count_gpus())]
    found = []
    for name in names or ["cuda" if gpus else "cpu"]:
        if name == "cuda" and gpus:
            found += _usable(gpus, say)
        elif name in gpus:
            found += _usable([name], say)
        else:
            found.append(str(choose_hardware(name).device))
    return found


def _usable(gpus: Sequence[str], say: Callable[[str], None]) -> list[str]:
    with ThreadPoolExecutor() as pool:
        faults = dict(zip(gpus, pool.map(_fault, gpus), strict=True))
    if all(faults.values()):
        raise InputError(faults[gpus[0]])
    for fault in filter(None, faults.values()):
        say(f"warning: {fault.partition(';')[0]}; the sweep continues without it")
    return [name for name in gpus if not faults[name]]


def _fault(gpu: str) -> str:
    """Tried in a process of its own, since a CUDA context holds memory until that ends."""
    command, variables = [sys.executable, "-c", TRY_DEVICE, gpu], os.environ | environment(1)
    tried = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    if not tried.returncode:
        return ""
    ours = re.search("InputError: (.*)", tried.stderr)
    return ours[1] if ours else f"device {gpu!r} cannot be used here: status {tried.returncode}"


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
