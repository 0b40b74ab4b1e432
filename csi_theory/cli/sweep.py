"""`csi sweep`, and the options and steps that `csi reproduce` shares with it."""

import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click

from csi_theory.cli.options import UserPath
from csi_theory.errors import InputError, RunError
from csi_theory.extras import importing
from csi_theory.sweeps.directory import SweepDirectory
from csi_theory.sweeps.file import Cell, read_sweep
from csi_theory.sweeps.jobs import Job
from csi_theory.sweeps.local import Local, find_devices
from csi_theory.sweeps.plan import estimate, longest_chains_first, plan
from csi_theory.sweeps.scheduler import Setback, Workers, execute
from csi_theory.sweeps.tables import status, status_text, tidy_table

DEFAULT_MINUTES = 240
NOWHERE = Path(os.devnull) / "sweep"  # cannot exist, so a dry run without --out finds nothing done
OUR_SBATCH = ("job-name", "output", "error", "signal", "array", "wrap")
say = partial(click.echo, err=True)

OPTIONS = [
    click.option("--out", type=UserPath(), metavar="DIR", help="Holds runs, logs and results."),
    click.option(
        "--device",
        "devices",
        multiple=True,
        metavar="NAME,...",
        help="cpu, cuda (every GPU) or cuda:0,cuda:1.  [default: cuda if any, else cpu]",
    ),
    click.option(
        "--jobs",
        type=click.IntRange(1, 10_000),
        metavar="N",
        help="Runs at once.  [default: one a core or GPU; 64 on Slurm]",
    ),
    click.option(
        "--threads", type=click.IntRange(1, 1024), default=1, metavar="N", help="Cores a run."
    ),
    click.option("--partition", metavar="NAME", help="Run on Slurm, in this partition."),
    click.option("--gpus", type=click.IntRange(0, 1), metavar="0|1", help="Slurm: GPUs a run."),
    click.option(
        "--minutes",
        type=click.IntRange(2, 10**6),
        metavar="N",
        help=f"Slurm: a job is requeued after this long.  [default: {DEFAULT_MINUTES}]",
    ),
    click.option(
        "--sbatch", multiple=True, metavar="KEY=VALUE", help="Slurm: any option, as in mem=8G."
    ),
    click.option("--dry-run", is_flag=True, help="Print the runs and their cost; train nothing."),
    click.option("--status", "look", is_flag=True, help="Print how far each run is, and stop."),
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
]


def sweep_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(OPTIONS):
        command = option(command)
    return command


@click.command()
@click.argument("file", type=UserPath())
@click.option("--only", multiple=True, metavar="TAG,...", help="Only blocks with these tags.")
@sweep_options
def sweep(file: Path, only: Sequence[str], **options: Any) -> None:
    """Train every run of a sweep file. The same command again resumes."""
    cells = read_sweep(file, words(only) if only else None)
    if not cells:
        raise InputError(f"{file} has no block" + (f" tagged {', '.join(only)}" if only else ""))
    Sweeper(**options).sweep(cells)


def words(values: Sequence[str]) -> list[str]:
    """The items of an option that may be repeated, or hold a list."""
    return " ".join(values).replace(",", " ").split()


@dataclass(frozen=True)
class Sweeper:
    """The values of `OPTIONS`."""

    out: Path | None
    devices: Sequence[str]
    jobs: int | None
    threads: int
    partition: str | None
    gpus: int | None
    minutes: int | None
    sbatch: Sequence[str]
    dry_run: bool
    look: bool
    as_json: bool

    def sweep(
        self,
        cells: Sequence[Cell],
        commands: dict[str, str] | None = None,
        draw: Callable[[Path, Path], list[Path]] | None = None,
    ) -> None:
        """`commands` are further jobs, by folder. `draw(runs, figures)` comes last."""
        if self.out is None and not self.dry_run:
            raise InputError("--out DIR is needed, to hold the runs")
        if self.partition is None and (self.sbatch or self.minutes or self.gpus is not None):
            raise InputError("--gpus, --minutes and --sbatch are for Slurm; add --partition NAME")
        directory = SweepDirectory(self.out or NOWHERE, ["figures"] if draw else [])
        jobs = plan(cells, directory)
        jobs += [Job(name, directory.runs / name, [c]) for name, c in (commands or {}).items()]
        if self.dry_run:
            return self._print_cost(jobs)
        if self.look:
            return self._print([status(job, None) for job in jobs], {})

        pending = [job for job in jobs if not job.finished()]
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
                if kept := directory.write_table(tidy_table(directory)):
                    say(f"{directory.table.name} had been edited; that version is now {kept}")
            files = [directory.table]
            files += draw(directory.runs, directory.path / "figures") if draw else []
        rows = [status(job, setbacks.get(job)) for job in jobs]
        self._print(rows, {"files": list(map(str, files))}, "\n".join(map(str, files)))
        if setbacks:
            tally = Counter(setback.state for setback in setbacks.values())
            counts = " and ".join(f"{number} {state}" for state, number in tally.items())
            raise RunError(f"of {len(jobs)} jobs, {counts}; the same command tries them again")

    def _workers(self) -> Workers:
        devices = words(self.devices)
        if self.partition is None:
            return Local(find_devices(devices), self.jobs, self.threads)
        if len(devices) > 1:
            raise InputError(
                "Slurm chooses each job's GPU; give --gpus 1, and one --device at most"
            )
        options: dict[str, str | bool] = {}
        for pair in self.sbatch:
            key, equals, value = pair.strip().lstrip("-").partition("=")
            if not key or not pair.isprintable() or key.replace("_", "-") in OUR_SBATCH:
                raise InputError(f"--sbatch cannot set {pair!r}")
            options[key] = value if equals else True
        # A job that was given a GPU must fail rather than train on the CPU.
        device = devices[0] if devices else "cuda" if self.gpus else None
        minutes = self.minutes or DEFAULT_MINUTES
        with importing("csi_theory"):
            from csi_theory.sweeps.slurm import Slurm
        return Slurm(
            self.partition, minutes, self.gpus or 0, options, device, self.jobs, self.threads
        )

    def _print_cost(self, jobs: Sequence[Job]) -> None:
        estimate(jobs)
        rows = [
            status(job, None) | {"steps": job.steps or None, "flops": job.flops or None}
            for job in jobs
        ]
        left = sum(row["state"] != "finished" for row in rows)
        steps, flops = sum(job.steps for job in jobs), sum(job.flops for job in jobs)
        self._print(
            rows,
            {"jobs_to_run": left, "steps": steps, "flops": flops},
            f"{left} of {len(jobs)} jobs to run: {steps:,} steps and about {flops:.2e} training"
            " FLOPs.\nLabelling and scoring are not counted; a weakened seed model stops early.",
        )

    def _print(self, rows: list[dict[str, Any]], summary: dict[str, Any], footer: str = "") -> None:
        if self.as_json:
            click.echo(json.dumps({"runs": rows, **summary}, indent=2, allow_nan=False))
        else:
            click.echo("\n\n".join(filter(None, [status_text(rows), footer])))
