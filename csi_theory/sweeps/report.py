"""What a sweep reports: a row for each job, the cost to come, and one CSV of every score."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

from csi_theory.config.keys import HASHES
from csi_theory.config.schema import settings_of
from csi_theory.errors import InputError
from csi_theory.runs.cost import count_requests
from csi_theory.store.directory import RunDirectory
from csi_theory.store.results import COLUMNS, Row, read_config
from csi_theory.sweeps.cells import SEED_MODELS
from csi_theory.sweeps.directory import SweepDirectory
from csi_theory.sweeps.jobs import Job
from csi_theory.sweeps.plan import estimate
from csi_theory.sweeps.scheduler import Setback
from csi_theory.tables import aligned, csv_bytes

ALWAYS = ("target", "preset", "strategy", "seed")
FORMATS = {"run": "", "state": "", "round": "", "rounds": "", "accuracy": ".4f"}
FORMATS |= {"seconds": ".0f", "steps": ",", "flops": ".2e", "reason": ""}


def status(job: Job, setback: Setback | None = None) -> Row:
    """`accuracy` is the mean over the sizes scored after `round`, the last one finished."""
    rounds, damage, complete = job.found
    last = rounds[-1]["metrics"] if rounds else []
    scores = [row["correct"] / row["total"] for row in last if row["slice"] == "all"]
    if setback:
        state: str = setback.state
    elif damage or complete:
        state = "damaged" if damage else "finished"
    else:
        state = "begun" if job.folder.exists() else "new"
    return {
        "run": job.name,
        "state": state,
        "round": len(rounds) - 1 if rounds else None,
        "rounds": len(rounds) - 1 if complete and rounds else _planned_rounds(job),
        "accuracy": fmean(scores) if scores else None,
        "seconds": round(sum(t["rounds"][0]["seconds"] for t in rounds), 2) if rounds else None,
        "reason": damage or (setback.reason if setback else None),
        "log": str(setback.log) if setback and setback.log else None,
    }


def _planned_rounds(job: Job) -> int | None:
    if job.experiment is None or "rounds" in job.experiment.dataset.decided_keys:
        return None
    return job.experiment.config.rounds


def cost_report(jobs: Sequence[Job]) -> tuple[list[Row], Row, str]:
    """For a dry run: a row for each job, the totals, and those in words."""
    pending = [job for job in jobs if not job.finished()]
    estimate(pending)
    rows = [status(job) | {"steps": job.steps or None, "flops": job.flops or None} for job in jobs]
    steps, flops = sum(job.steps for job in jobs), sum(job.flops for job in jobs)
    runs = {job: job.experiment for job in pending if job.experiment}
    requests = sum(count_requests(runs[job], job.folder) for job in runs if job.trains_seed_model)

    lines = [f"{len(pending)} of {len(jobs)} jobs to run."]
    if steps:
        lines.append(f"Their training takes {steps:,} steps and about {flops:.2e} FLOPs.")
        lines.append("Early stopping takes fewer, and labelling and scoring are not counted.")
    open_ended = [run.config for job, run in runs.items() if _planned_rounds(job) is None]
    budgets = [config.train.steps for config in open_ended if config.rounds]
    if budgets:
        lines.append("The rounds are not counted, since the data files decide their number.")
        lines.append(f"Each has a budget of {max(budgets):,} steps.")
    if any(run.config.teacher for run in runs.values()):
        lines.append("Training on the teacher's labels is not counted: they are not known yet.")
    if requests:
        lines.append(f"The teacher will get at least {requests:,} requests.")
    totals = {"jobs_to_run": len(pending), "steps": steps, "flops": flops, "requests": requests}
    return rows, totals, "\n".join(lines)


def status_text(rows: Sequence[Mapping[str, Any]]) -> str:
    """Columns that are empty throughout are left out."""
    shown = [key for key in FORMATS if any(row.get(key) is not None for row in rows)]
    cells = [["" if r.get(k) is None else format(r[k], FORMATS[k]) for k in shown] for r in rows]
    sides = "".join("<" if key in ("run", "state", "reason") else ">" for key in shown)
    return "\n".join(aligned([shown, *cells], sides))


def tidy_table(directory: SweepDirectory, say: Callable[[str], None]) -> bytes:
    """The metrics of every run in the folder, with the settings that tell the runs apart."""
    settings, metrics = {}, {}
    for name in directory.names():
        if name.startswith(SEED_MODELS + "/"):
            continue
        try:
            rounds = RunDirectory(directory.runs / name).all_tables()
            if rounds:
                settings[name] = settings_of(read_config(directory.runs / name))
                metrics[name] = [row for tables in rounds for row in tables["metrics"]]
        except InputError as error:
            say(f"warning: {directory.table.name} lacks {name}: {error}")
    varied = [
        key
        for key in next(iter(settings.values()), {})
        if key not in (*ALWAYS, *HASHES) and len({each[key] for each in settings.values()}) > 1
    ]
    columns = ["run", *ALWAYS, *varied, *COLUMNS["metrics"], "accuracy"]
    rows = (
        {"run": name} | settings[name] | row | {"accuracy": row["correct"] / row["total"]}
        for name in metrics
        for row in metrics[name]
    )
    return csv_bytes(rows, columns)
