"""`csi sweep`, and the options and steps that `csi reproduce` and `csi compare` share with it."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import click

from csi_theory.cli import options
from csi_theory.cli.options import UserPath, Whole, option, say, words
from csi_theory.errors import InputError, RunError
from csi_theory.extras import importing
from csi_theory.learners.protocol import Machine
from csi_theory.runs.run import describe_inherited
from csi_theory.sweeps.cells import Cell
from csi_theory.sweeps.directory import SweepDirectory
from csi_theory.sweeps.file import read_sweep
from csi_theory.sweeps.jobs import Job
from csi_theory.sweeps.local import Local, find_devices
from csi_theory.sweeps.plan import estimate, longest_chains_first, plan
from csi_theory.sweeps.report import cost_report, status, status_text, tidy_table
from csi_theory.sweeps.scheduler import Setback, Workers, execute

DEFAULT_MINUTES = 240
MOST_SEEDS = 100
NOWHERE = Path(os.devnull) / "sweep"  # cannot exist, so a dry run without --out finds nothing done
Command = tuple[str, str, Sequence[str]]  # a folder, the command that fills it, and its files

sweep_options = options.together(
    option("--out DIR", "The folder for all runs and results."),
    option(
        "--device NAME,...",
        "cpu, cuda for every GPU, or a list such as cuda:0,cuda:1.  [default: cuda, or else cpu]",
        "devices",
        multiple=True,
    ),
    option(
        "--jobs N",
        "How many runs train at once.  [default: one for each core or GPU; 64 on Slurm]",
        type=Whole(1, 10_000),
    ),
    options.threads,
    option("--compile", "Compile the training step with torch.compile.", "compiled"),
    options.remote_code,
    option("--partition NAME", "Submit the runs to Slurm, in this partition."),
    option("--gpus 0|1", "On Slurm, how many GPUs each run gets.  [default: 0]", type=Whole(0, 1)),
    option(
        "--minutes N",
        f"On Slurm, how long a job runs before it is requeued.  [default: {DEFAULT_MINUTES}]",
        type=Whole(2, 10**6),
    ),
    option("--sbatch KEY=VALUE", "On Slurm, any other option, as in mem=8G.", multiple=True),
    option("--dry-run", "Print the runs and their estimated cost, and train nothing."),
    option("--status", "Print how far each run has got, and train nothing.", "status_only"),
    options.as_json,
)


@click.command()
@click.argument("file", type=UserPath())
@option("--only TAG,...", "Train only the blocks that have one of these tags.", multiple=True)
@sweep_options
def sweep(file: Path, only: Sequence[str], **flags: Any) -> None:
    """Train many runs from one file, on this machine or on Slurm.

    FILE is TOML, with the shared settings under [base] and lists of values under [axes]. Every
    combination of those values is one run. To resume an interrupted sweep, repeat its command.
    """
    sweeper = Sweeper(**flags)
    cells = read_sweep(file, words(only) if only else None, machine=sweeper.machine)
    if not cells:
        raise InputError(f"{file} has no block" + (f" tagged {', '.join(only)}" if only else ""))
    sweeper.sweep(cells)


def read_numbers(texts: Sequence[str], flag: str, most: int) -> list[int]:
    """Those of an option that takes lists and ranges.

    >>> read_numbers(["4, 0 .. 2", "7-8"], "--seeds", 10)
    [0, 1, 2, 4, 7, 8]
    """
    numbers: set[int] = set()
    for word in words([re.sub(r"\s*(\.{2,3}|[-–…])\s*", "-", t) for t in texts]) or [""]:
        match = re.fullmatch(r"\[?(\d{1,18})(?:-(\d{1,18}))?\]?", word)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span:
            raise InputError(f"{flag} takes whole numbers, as in 2,3 or 2..4, not {word!r}")
        numbers.update(span[: most + 1])
        if len(numbers) > most:
            raise InputError(f"{flag} takes at most {most} numbers")
    return sorted(numbers)


def read_seeds(texts: Sequence[str]) -> list[int]:
    return read_numbers(texts, "--seeds", MOST_SEEDS)


class Summary(NamedTuple):
    """What a command makes of its runs: files, and something to print as text or as JSON."""

    files: Sequence[Path] = ()
    text: str = ""
    data: Mapping[str, Any] = {}


@dataclass(frozen=True)
class Sweeper:
    """The values of `sweep_options`."""

    out: Path | None
    devices: Sequence[str]
    jobs: int | None
    threads: int
    compiled: bool
    trust_remote_code: bool
    partition: str | None
    gpus: int | None
    minutes: int | None
    sbatch: Sequence[str]
    dry_run: bool
    status_only: bool
    as_json: bool

    @property
    def machine(self) -> Machine:
        """Without a device, which the workers choose."""
        return Machine(None, self.threads, self.compiled, self.trust_remote_code)

    def sweep(
        self,
        cells: Sequence[Cell],
        commands: Sequence[Command] = (),
        outputs: Sequence[str] = (),
        summarise: Callable[[Path, Sequence[Job]], Summary] = lambda out, jobs: Summary(),
        stalls_are_results: bool = False,
    ) -> None:
        """Train the cells, and run any further `commands`.

        Last, `summarise` gets the sweep's folder and the cells' jobs, and writes `outputs` there.
        """
        if self.out is None and not self.dry_run:
            raise InputError("--out DIR is needed, to hold the runs")
        if self.partition is None and (self.sbatch or self.minutes or self.gpus is not None):
            raise InputError("--gpus, --minutes and --sbatch are for Slurm; add --partition NAME")
        directory = SweepDirectory(self.out or NOWHERE, outputs)
        jobs = plan(cells, directory)
        for name, command, makes in commands:
            jobs.append(Job(name, directory.runs / name, [command], makes=makes))
        pending = [job for job in jobs if not job.finished()]
        older = [job.experiment for job in pending if job.experiment and job.experiment.inherited]
        for remark in dict.fromkeys(f"{e.config.target} {describe_inherited(e)}" for e in older):
            say(remark)
        if self.dry_run:
            return self._print(*cost_report(jobs))
        if self.status_only:
            return self._print([status(job) for job in jobs], {})

        workers = self._workers() if pending else None
        estimate(pending)
        setbacks: dict[Job, Setback] = {}
        with directory.claim():
            try:
                if workers:
                    say(f"{len(pending)} of {len(jobs)} jobs to run, {workers.capacity} at a time")
                    with workers.open(directory):
                        setbacks = execute(longest_chains_first(pending), workers, say)
            finally:
                kept = directory.write_table(tidy_table(directory, say))
                if kept:
                    say(f"{directory.table.name} had been edited; that version is now {kept}")
            summary = summarise(directory.path, jobs[: len(cells)])
        files = [str(file) for file in (directory.table, *summary.files)]
        rows = [status(job, setbacks.get(job)) for job in jobs]
        if summary.text and not self.as_json:  # a second accuracy, by another mean, would confuse
            rows = [row | {"accuracy": None} for row in rows]
        self._print(rows, {"files": files, **summary.data}, "\n".join(files), summary.text)
        faults = [s for s in setbacks.values() if not (stalls_are_results and s.is_stall)]
        if faults:
            tally = Counter(setback.state for setback in faults)
            counts = " and ".join(f"{number} {state}" for state, number in tally.items())
            raise RunError(f"of {len(jobs)} jobs, {counts}; the same command tries them again")

    def _workers(self) -> Workers:
        devices = words(self.devices)
        if self.partition is None:
            return Local(find_devices(devices, say), self.jobs, self.machine)
        if len(devices) > 1:
            raise InputError("Slurm chooses each job's GPU; give --gpus 1 and at most one --device")
        with importing("csi_theory"):
            from csi_theory.sweeps.slurm import Slurm, read_sbatch
        # A job that was given a GPU must fail rather than train on the CPU.
        usual = "cuda" if self.gpus else None
        machine = replace(self.machine, device=devices[0] if devices else usual)
        minutes, extra = self.minutes or DEFAULT_MINUTES, read_sbatch(self.sbatch)
        return Slurm(self.partition, minutes, self.gpus or 0, extra, self.jobs, machine, say)

    def _print(self, rows: list[dict[str, Any]], data: dict[str, Any], *footers: str) -> None:
        if self.as_json:
            click.echo(json.dumps({"runs": rows, **data}, indent=2, allow_nan=False))
        else:
            click.echo("\n\n".join(filter(None, [status_text(rows), *footers])))
