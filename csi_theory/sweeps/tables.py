"""What a sweep reports: a row for each job, and one CSV of every score."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

from csi_theory.config.keys import HASHES
from csi_theory.config.schema import settings_of
from csi_theory.errors import InputError
from csi_theory.store.directory import RunDirectory
from csi_theory.store.results import COLUMNS, Row, read_config
from csi_theory.sweeps.cells import SEED_MODELS
from csi_theory.sweeps.directory import SweepDirectory
from csi_theory.sweeps.jobs import Job
from csi_theory.sweeps.scheduler import Setback
from csi_theory.tables import aligned, csv_bytes

ALWAYS = ("target", "preset", "strategy", "seed")


def status(job: Job, setback: Setback | None) -> Row:
    """`accuracy` is the mean over the sizes scored after `round`, the last one finished."""
    rounds, damage, complete = job.found
    last = rounds[-1]["metrics"] if rounds else []
    scores = [row["correct"] / row["total"] for row in last if row["slice"] == "all"]
    state = "finished" if job.finished() else "begun" if job.folder.exists() else "new"
    return {
        "run": job.name,
        "state": setback.state if setback else "damaged" if damage else state,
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


def status_text(rows: Sequence[Mapping[str, Any]]) -> str:
    """Columns that are empty throughout are left out."""
    formats = {"run": "", "state": "", "round": "", "rounds": "", "accuracy": ".4f"}
    formats |= {"seconds": ".0f", "steps": ",", "flops": ".2e", "reason": ""}
    shown = [key for key in formats if any(row.get(key) is not None for row in rows)]
    cells = [["" if r.get(k) is None else format(r[k], formats[k]) for k in shown] for r in rows]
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
