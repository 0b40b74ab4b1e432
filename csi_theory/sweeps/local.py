"""Workers on this machine. Each stays for the next job, since importing torch takes seconds."""

import json
import os
import pickle
import select
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.learners.protocol import Machine
from csi_theory.log import logger
from csi_theory.sweeps.job import Job, Outcome, environment

SERVE = "import csi_theory.sweeps.job as job; job.serve()"
TRY_DEVICE = "import sys, neural.hardware; neural.hardware.choose_hardware(sys.argv[1])"


@contextmanager
def guard(script: str) -> Iterator[int]:
    """Run the shell `script` when the context or this process ends, even by SIGKILL.

    The shell waits on a pipe that only we hold. Ctrl-C does not reach its group, which is yielded.
    """
    command = ["/bin/sh", "-c", f"trap '' HUP INT TERM; read -r _; {script}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0) as shell:
        yield shell.pid


class Local(ExitStack):
    def __init__(self, devices: Sequence[str], jobs: int | None, machine: Machine) -> None:
        """By default, one job for each GPU, or as many as the cores allow."""
        super().__init__()
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        usual = max(1, cores // machine.threads) if [*devices] == ["cpu"] else len(devices)
        self.capacity, self._machine = jobs or usual, machine
        self._devices = devices
        self._workers: dict[int, Any] = {}  # by slot
        self._running: dict[int, Job] = {}
        self._group = self.enter_context(guard("kill -s KILL 0"))

    def start(self, job: Job) -> bool:
        slot = next(slot for slot in range(self.capacity) if slot not in self._running)
        order = job.order(replace(self._machine, device=self._devices[slot % len(self._devices)]))
        if slot not in self._workers:
            with job.log.open("ab") as log:
                self._workers[slot] = subprocess.Popen(
                    [sys.executable, "-c", SERVE],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=os.environ | environment(self._machine.threads),
                    process_group=self._group,
                )
            self.callback(self._stop, slot)
        with suppress(BrokenPipeError):  # `ended` reports a worker that has died
            pickle.dump(order, self._workers[slot].stdin)
            self._workers[slot].stdin.flush()
        self._running[slot] = job
        return True

    def ended(self) -> Iterator[tuple[Job, Outcome]]:
        pipes = [self._workers[slot].stdout for slot in self._running]
        ready, _, _ = select.select(pipes, [], [], 1)
        for slot, job in list(self._running.items()):
            worker = self._workers[slot]
            if worker.stdout not in ready and worker.poll() is None:
                continue
            if line := worker.stdout in ready and worker.stdout.readline():
                state, reason = json.loads(line)
            else:
                status = worker.wait()
                state = "failed"
                reason = f"killed by signal {-status}" if status < 0 else f"exit status {status}"
            del self._running[slot]
            # A CUDA error spoils a process, and torch compiles only so many models in one.
            if state == "failed" or self._machine.compile:
                self._stop(slot)
            yield job, (state, reason)

    def _stop(self, slot: int) -> None:
        if worker := self._workers.pop(slot, None):
            with suppress(BrokenPipeError), worker:
                with suppress(subprocess.TimeoutExpired):  # an idle one ends by itself
                    worker.communicate(timeout=0 if slot in self._running else 10)
                worker.kill()


def find_devices(names: Sequence[str]) -> list[str]:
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
        if meant := gpus if name == "cuda" else [gpu for gpu in gpus if gpu == name]:
            found += _usable(meant)
        else:
            found.append(str(choose_hardware(name).device))
    return found


def _usable(gpus: Sequence[str]) -> list[str]:
    with ThreadPoolExecutor() as pool:
        faults = dict(zip(gpus, pool.map(_fault, gpus), strict=True))
    if all(faults.values()):
        raise InputError(faults[gpus[0]])
    for fault in filter(None, faults.values()):
        logger.warning(f"{fault.partition(';')[0]}; the sweep continues without it")
    return [name for name in gpus if not faults[name]]


def _fault(gpu: str) -> str:
    """Tried in a process of its own, since a CUDA context holds memory until that ends."""
    command, variables = [sys.executable, "-c", TRY_DEVICE, gpu], os.environ | environment(1)
    tried = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    cause = tried.stderr.partition("InputError: ")[2].strip()
    return (cause or f"device {gpu!r} cannot be used here") if tried.returncode else ""
