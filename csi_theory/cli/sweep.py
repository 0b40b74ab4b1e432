"""`csi sweep`, and the options and steps that `csi reproduce` and `csi compare` share with it."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click

from csi_theory.cli import options
from csi_theory.cli.options import UserPath, Whole
from csi_theory.errors import InputError, RunError
from csi_theory.extras import importing
from csi_theory.learners.protocol import Machine
from csi_theory.runs.cost import count_requests
from csi_theory.runs.run import describe_inherited
from csi_theory.sweeps.cells import Cell
from csi_theory.sweeps.directory import SweepDirectory
from csi_theory.sweeps.file import read_sweep
from csi_theory.sweeps.jobs import Job
from csi_theory.sweeps.local import Local, find_devices
from csi_theory.sweeps.plan import estimate, longest_chains_first, plan
from csi_theory.sweeps.scheduler import Setback, Workers, execute
from csi_theory.sweeps.tables import status, status_text, tidy_table

DEFAULT_MINUTES = 240
MOST_SEEDS = 100
NOWHERE = Path(os.devnull) / "sweep"  # cannot exist, so a dry run without --out finds nothing done
OUR_SBATCH = ("job-name", "output", "error", "signal", "array", "wrap")
say = partial(click.echo, err=True)

sweep_options = options.together(
    click.option("--out", type=UserPath(), metavar="DIR", help="The folder for all results."),
    click.option(
        "--device",
        "devices",
        multiple=True,
        metavar="NAME,...",
        help="cpu, cuda (every GPU) or cuda:0,cuda:1.  [default: cuda if any, else cpu]",
    ),
    click.option(
        "--jobs",
        type=Whole(1, 10_000),
        help="How many runs train at once.  [default: one for each core or GPU; 64 on Slurm]",
    ),
    options.threads,
    click.option("--compile", "compiled", is_flag=True, help="Use torch.compile."),
    options.remote_code,
    click.option("--partition", metavar="NAME", help="Run on Slurm, in this partition."),
    click.option("--gpus", type=Whole(0, 1), metavar="0|1", help="Slurm: GPUs for each run."),
    click.option(
        "--minutes",
        type=Whole(2, 10**6),
        help=f"Slurm: a job is requeued after this long.  [default: {DEFAULT_MINUTES}]",
    ),
    click.option(
        "--sbatch", multiple=True, metavar="KEY=VALUE", help="Slurm: any option, as in mem=8G."
    ),
    click.option("--dry-run", is_flag=True, help="Print the runs and their cost; train nothing."),
    click.option("--status", "look", is_flag=True, help="Print how far each run is, and stop."),
    options.as_json,
)


@click.command()
@click.argument("file", type=UserPath())
@click.option("--only", multiple=True, metavar="TAG,...", help="Only blocks with these tags.")
@sweep_options
def sweep(file: Path, only: Sequence[str], **flags: Any) -> None:
    """Train every run of a sweep file. The same command again resumes."""
    sweeper = Sweeper(**flags)
    cells = read_sweep(file, words(only) if only else None, machine=sweeper.machine)
    if not cells:
        raise InputError(f"{file} has no block" + (f" tagged {', '.join(only)}" if only else ""))
    sweeper.sweep(cells)


def words(values: Sequence[str]) -> list[str]:
    """The items of an option that may be repeated, or hold a list."""
    return " ".join(values).replace(",", " ").split()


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
    look: bool
    as_json: bool

    @property
    def machine(self) -> Machine:
        """Without a device, which the workers choose."""
        return Machine(None, self.threads, self.compiled, self.trust_remote_code)

    def sweep(
        self,
        cells: Sequence[Cell],
        commands: Mapping[str, tuple[str, Sequence[str]]] | None = None,
        outputs: Sequence[str] = (),
        summarise: Callable[[Path, Sequence[Job]], Summary] = lambda out, jobs: Summary(),
        stalls_are_results: bool = False,
    ) -> None:
        """Train the cells, and run any further `commands`, each under a folder with its files.

        Last, `summarise` gets the sweep's folder and the cells' jobs, and writes `outputs` there.
        """
        if self.out is None and not self.dry_run:
            raise InputError("--out DIR is needed, to hold the runs")
        if self.partition is None and (self.sbatch or self.minutes or self.gpus is not None):
            raise InputError("--gpus, --minutes and --sbatch are for Slurm; add --partition NAME")
        directory = SweepDirectory(self.out or NOWHERE, outputs)
        jobs = plan(cells, directory)
        for name, (command, makes) in (commands or {}).items():
            jobs.append(Job(name, directory.runs / name, [command], makes=makes))
        pending = [job for job in jobs if not job.finished()]
        older = [job.experiment for job in pending if job.experiment and job.experiment.inherited]
        for remark in dict.fromkeys(f"{e.config.target} {describe_inherited(e)}" for e in older):
            say(remark)
        if self.look and not self.dry_run:
            return self._print([status(job, None) for job in jobs], {})
        workers = self._workers() if pending and not self.dry_run else None
        estimate(pending)
        if self.dry_run:
            return self._print_cost(jobs)

        setbacks: dict[Job, Setback] = {}
        with directory.claim():
            try:
                if workers:
                    say(f"{len(pending)} of {len(jobs)} jobs to run, {workers.capacity} at a time")
                    for damage in filter(None, (job.found.damage for job in pending)):
                        say(f"warning: {damage}")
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
            raise InputError(
                "Slurm chooses each job's GPU; give --gpus 1, and one --device at most"
            )
        extra: dict[str, str | bool] = {}
        for pair in self.sbatch:
            key, equals, value = pair.strip().lstrip("-").partition("=")
            if not key or not pair.isprintable() or key.replace("_", "-") in OUR_SBATCH:
                raise InputError(f"--sbatch cannot set {pair!r}")
            extra[key] = value if equals else True
        # A job that was given a GPU must fail rather than train on the CPU.
        usual = "cuda" if self.gpus else None
        minutes = self.minutes or DEFAULT_MINUTES
        with importing("csi_theory"):
            from csi_theory.sweeps.slurm import Slurm
        machine = replace(self.machine, device=devices[0] if devices else usual)
        return Slurm(self.partition, minutes, self.gpus or 0, extra, self.jobs, machine, say)

    def _print_cost(self, jobs: Sequence[Job]) -> None:
        rows = [
            status(job, None) | {"steps": job.steps or None, "flops": job.flops or None}
            for job in jobs
        ]
        pending = [job for job in jobs if not job.finished()]
        steps, flops = sum(job.steps for job in jobs), sum(job.flops for job in jobs)
        teaching = [job for job in jobs if job.trains_seed_model]
        requests = sum(count_requests(j.experiment, j.folder) for j in teaching if j.experiment)
        lines = [f"{len(pending)} of {len(jobs)} jobs to run."]
        if steps:
            lines.append(f"Their training takes {steps:,} steps and about {flops:.2e} FLOPs.")
            lines.append("Early stopping takes fewer, and labelling and scoring are not counted.")
        runs = [job.experiment for job in pending if job.experiment]
        open_ended = [run.config for run in runs if "rounds" in run.dataset.decided_keys]
        if open_ended:
            lines.append("The rounds are not counted, since the data files decide their number.")
            lines.append(f"Each has a budget of {max(c.train.steps for c in open_ended):,} steps.")
        if any(run.config.teacher for run in runs):
            lines.append("Training on the teacher's labels is not counted: they are not known yet.")
        if requests:
            lines.append(f"The teacher will get at least {requests:,} requests.")
        totals = {"jobs_to_run": len(pending), "steps": steps, "flops": flops, "requests": requests}
        self._print(rows, totals, "\n".join(lines))

    def _print(self, rows: list[dict[str, Any]], data: dict[str, Any], *footers: str) -> None:
        if self.as_json:
            click.echo(json.dumps({"runs": rows, **data}, indent=2, allow_nan=False))
        else:
            click.echo("\n\n".join(filter(None, [status_text(rows), *footers])))
