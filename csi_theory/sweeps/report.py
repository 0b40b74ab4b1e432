"""What a sweep reports: a row for each job, and before it starts, their cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from csi_theory.config.keys import Config
from csi_theory.learners.protocol import Work
from csi_theory.result import Result
from csi_theory.runs.cost import estimate_cost
from csi_theory.runs.experiment import Experiment
from csi_theory.store.directory import SEED_MODEL, RunDirectory
from csi_theory.store.results import Row, share
from csi_theory.sweeps.job import Job
from csi_theory.tables import aligned

FORMATS = {"run": "", "state": "", "round": "", "rounds": "", "accuracy": ".4f"}
FORMATS |= {"seconds": ".0f", "steps": ",", "flops": ".2e", "reason": ""}


@dataclass(frozen=True)
class Sweep(Result):
    """A row for each job, and the files that were written."""

    jobs: list[Row]
    files: Sequence[Path] = ()
    totals: Mapping[str, int] = field(default_factory=dict)  # of a dry run
    notes: Sequence[str] = ()

    @property
    def exit_status(self) -> int:
        return int(bool(self.files) and any(job["state"] != "finished" for job in self.jobs))

    def rows(self) -> list[Row]:
        return self.jobs

    def to_dict(self) -> dict[str, Any]:
        files = {"files": [*map(str, self.files)]} if self.files else {}
        return {"runs": self.jobs, **files, **self.totals}

    def headline(self) -> str:
        return "\n".join([*self.notes, *map(str, self.files)])

    def __str__(self) -> str:
        shown = [key for key in FORMATS if any(job.get(key) is not None for job in self.jobs)]
        lines = [shown]
        for job in self.jobs:
            lines.append(["" if job.get(k) is None else format(job[k], FORMATS[k]) for k in shown])
        sides = "".join("<" if key in ("run", "state", "reason") else ">" for key in shown)
        return "\n".join([*aligned(lines, sides), "", self.headline()]).strip()


def status(job: Job) -> Row:
    """`accuracy` is the mean over the sizes scored after `round`, the last one finished."""
    rounds = [] if job.state == "damaged" else RunDirectory(job.folder).all_tables()
    scores = [share([row]) for t in rounds[-1:] for row in t["metrics"] if row["slice"] == "all"]
    last = len(rounds) - 1 if rounds else None
    planned = None
    if isinstance(job.work, Experiment) and not job.work.dataset.data.unlabelled:
        planned = job.work.config.rounds
    return {
        "run": job.name,
        "state": job.state,
        "round": last,
        "rounds": last if job.state == "finished" else planned,
        "accuracy": fmean(scores) if scores else None,
        "seconds": round(sum(t["rounds"][0]["seconds"] for t in rounds), 2) if rounds else None,
        "reason": job.reason or None,
        "log": str(job.log) if job.state in ("failed", "stalled") else None,
    }


def cost_report(jobs: Sequence[Job]) -> Sweep:
    """Of the rounds that are still to be trained."""
    pending = [job for job in jobs if job.state != "finished"]
    runs = {job: job.work for job in pending if isinstance(job.work, Experiment)}
    costs: dict[Config, list[Work]] = {}
    left = dict.fromkeys(jobs, Work())
    requests: set[tuple[str, str]] = set()
    for job, run in runs.items():
        matched = job.needs[0].run if run.config.matched_rounds and job.needs else run
        alike = replace(matched.config, seed=0, strategy="filtered", seed_accuracy=0)
        if alike not in costs:
            costs[alike] = estimate_cost(matched).rounds
        borrows = bool(run.spec.seed_model) or (job.folder / SEED_MODEL).exists()
        first = 0 if job.state == "damaged" else max(RunDirectory(job.folder).rounds(), borrows)
        left[job] = sum(costs[alike][first:], Work())
        if not first and (seed := run.dataset.teacher_seed):
            asked = run.open_teacher(job.folder).requests(seed.problems)
            requests.update((run.config.teacher, repr(request)) for request in asked)

    steps, _, _, flops = sum(left.values(), Work())
    notes = [f"{len(pending)} of {len(jobs)} jobs to run."]
    if steps:
        notes.append(f"Their training takes {steps:,} steps and about {flops:.2e} FLOPs.")
        notes.append("Early stopping takes fewer, and labelling and scoring are not counted.")
    if any(run.dataset.data.unlabelled for run in runs.values()):
        notes.append("The rounds are not counted, since the data files decide their number.")
    if requests:
        notes.append(f"The teacher will get at least {len(requests):,} requests.")
        notes.append("Training on its labels is not counted: they are not known yet.")
    rows = [
        status(j) | {"steps": w.steps or None, "flops": w.flops or None} for j, w in left.items()
    ]
    totals = {"jobs_to_run": len(pending), "steps": steps, "flops": flops}
    return Sweep(rows, (), totals | {"requests": len(requests)}, notes)
