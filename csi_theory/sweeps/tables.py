"""What a sweep reports: a row for each job, and one CSV of every score."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from statistics import fmean
from typing import Any

from csi_theory.config.keys import HASHES
from csi_theory.config.schema import settings_of
from csi_theory.core.sizes import write_size
from csi_theory.errors import InputError
from csi_theory.store.results import COLUMNS, Results, Row
from csi_theory.sweeps.directory import SweepDirectory
from csi_theory.sweeps.file import SEED_MODELS
from csi_theory.sweeps.jobs import Job
from csi_theory.sweeps.scheduler import Setback
from csi_theory.tables import aligned, csv_bytes

ALWAYS = ("target", "preset", "strategy", "seed")


def status(job: Job, setback: Setback | None) -> Row:
    """`accuracy` is the mean over the sizes scored after `round`, the last one finished."""
    results = job.results()
    rounds = results.rounds if results else []
    scores = [
        row["correct"] / row["total"]
        for row in (results.metrics if results else [])
        if row["round"] == len(rounds) - 1 and row["slice"] == "all"
    ]
    state = "finished" if job.finished() else "begun" if job.folder.exists() else "new"
    return {
        "run": job.name,
        "state": setback.state if setback else state,
        "round": len(rounds) - 1 if rounds else None,
        "rounds": job.config.rounds if job.config else None,
        "accuracy": fmean(scores) if scores else None,
        "seconds": round(sum(row["seconds"] for row in rounds), 2) if rounds else None,
        "reason": setback.reason if setback else None,
        "log": str(setback.log) if setback and setback.log else None,
    }


def status_text(rows: Sequence[Mapping[str, Any]]) -> str:
    """Columns that are empty throughout are left out."""
    formats = {"run": "", "state": "", "round": "", "rounds": "", "accuracy": ".4f"}
    formats |= {"seconds": ".0f", "steps": ",", "flops": ".2e", "reason": ""}
    shown = [key for key in formats if any(row.get(key) is not None for row in rows)]
    cells = [["" if r.get(k) is None else format(r[k], formats[k]) for k in shown] for r in rows]
    sides = "".join("<" if key in ("run", "state", "reason") else ">" for key in shown)
    return "\n".join(aligned([shown, *cells], sides))


def tidy_table(directory: SweepDirectory) -> bytes:
    """The metrics of every run in the folder, with the settings that tell the runs apart."""
    runs = {}
    for name in directory.configs():
        if not name.startswith(SEED_MODELS + "/"):
            with suppress(InputError):  # no round is finished yet
                runs[name] = Results.read(directory.runs / name)
    settings = {name: settings_of(run.config) for name, run in runs.items()}
    varied = [
        key
        for key in next(iter(settings.values()), {})
        if key not in (*ALWAYS, *HASHES) and len({each[key] for each in settings.values()}) > 1
    ]
    rows = (
        {"run": name}
        | settings[name]
        | row
        | {"size": write_size(row["size"]), "accuracy": row["correct"] / row["total"]}
        for name, run in runs.items()
        for row in run.metrics
    )
    return csv_bytes(rows, ["run", *ALWAYS, *varied, *COLUMNS["metrics"], "accuracy"])
