"""Find and read runs: those under a user's folder, and the recorded ones that ship with csi.

Recorded runs are packed into one CSV file for each table. Its `run` column holds the number under
which runs.json lists the run's name, its config.json and its attempts.json.
"""

import csv
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from csi_theory.errors import InputError
from csi_theory.result import Result
from csi_theory.store.results import COLUMNS, Results, Row
from csi_theory.tables import csv_bytes

RECORDED = Path(__file__).parent / "recorded"
INDEX = "runs.json"
DOCUMENTS = ("config.json", "attempts.json")


@dataclass(frozen=True)
class RecordedRuns(Result):
    names: list[str]

    def __str__(self) -> str:
        return "\n".join(self.names)

    def headline(self) -> str:
        return f"{len(self.names)} recorded runs"

    def to_dict(self) -> dict[str, Any]:
        return {"runs": self.names}

    def rows(self) -> list[Row]:
        return [{"run": name} for name in self.names]


def recorded_runs(name: str = "", out: Path | str | None = None) -> RecordedRuns:
    """List the recorded runs behind the figures, and write them to a folder if one is given.

    Args:
        name: A run's name, or the part before a slash for all the runs of that group.
        out: A new folder, for the configs and tables of the runs.

    Returns:
        The names of the runs.

    Raises:
        InputError: No run has that name, or `out` is not empty.
    """
    if out is not None:
        if any(Path(out).expanduser().glob("*")):
            raise InputError(f"{out} is not empty; choose a new --out")
        unpack(name, Path(out).expanduser())
    return RecordedRuns([entry["name"] for entry in _select(name, RECORDED)])


def read_runs(folder: Path) -> dict[Path, Results]:
    """The runs at any depth under `folder`, or packed in it, by their paths from there."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    if (folder / INDEX).exists() and (folder / "metrics.csv").exists():
        with TemporaryDirectory() as unpacked:
            unpack("", Path(unpacked), folder)
            return read_runs(Path(unpacked))
    return {path.relative_to(folder): Results.read(path) for path in _run_folders(folder)}


def unpack(name: str, out: Path, packed: Path = RECORDED) -> None:
    """Write the runs that `name` selects under `out`, as run directories without their models."""
    folders = {}
    for entry in _select(name, packed):
        folder = folders[entry["run"]] = out / Path(entry["name"]).relative_to(name)
        folder.mkdir(parents=True, exist_ok=True)
        for document in DOCUMENTS:
            (folder / document).write_text(json.dumps(entry[document], indent=2) + "\n")
    for table in COLUMNS:
        head, *lines = (packed / f"{table}.csv").read_bytes().splitlines(keepends=True)
        by_run = defaultdict(list)
        for line in lines:
            number, _, cells = line.partition(b",")
            by_run[int(number)].append(cells)
        for run, folder in folders.items():
            (folder / f"{table}.csv").write_bytes(
                b"".join([head.removeprefix(b"run,"), *by_run[run]])
            )


def record(name: str, folder: Path, packed: Path = RECORDED) -> list[str]:
    """Pack the runs under `folder` in place of those that `name` selects. Returns their names."""
    kept = [entry for entry in _index(packed) if not Path(entry["name"]).is_relative_to(name)]
    numbers = {str(entry["run"]) for entry in kept}
    tables = {t: [row for row in _rows(packed, t) if row["run"] in numbers] for t in COLUMNS}
    added = []
    for number, path in enumerate(read_runs(folder), max(map(int, numbers), default=0) + 1):
        documents = {file: json.loads((folder / path / file).read_bytes()) for file in DOCUMENTS}
        added.append({"run": number, "name": (name / path).as_posix(), **documents})
        for table, rows in tables.items():
            rows += [row | {"run": number} for row in _rows(folder / path, table)]
    for table, rows in tables.items():
        (packed / f"{table}.csv").write_bytes(csv_bytes(rows, ["run", *COLUMNS[table]]))
    index = ",\n".join(json.dumps(entry, separators=(",", ":")) for entry in kept + added)
    (packed / INDEX).write_text(f"[\n{index}\n]\n", newline="\n")
    return [entry["name"] for entry in added]


def _select(name: str, packed: Path) -> list[Row]:
    entries = [entry for entry in _index(packed) if Path(entry["name"]).is_relative_to(name)]
    if not entries:
        raise InputError(f"no recorded run is called {name}; csi recorded lists their names")
    return entries


def _index(packed: Path) -> list[Row]:
    return json.loads((packed / INDEX).read_bytes()) if (packed / INDEX).exists() else []


def _rows(folder: Path, table: str) -> list[Row]:
    file = folder / f"{table}.csv"
    return list(csv.DictReader(file.read_text("utf-8").splitlines())) if file.exists() else []


def _run_folders(folder: Path) -> Iterator[Path]:
    """Never a folder inside a run, such as its adder's, nor a run that has no scores yet."""
    seen = set()
    for place, subfolders, files in os.walk(folder, followlinks=True):
        path = Path(place)
        if path.resolve() in seen:  # it was reached before, through a link
            subfolders.clear()
        elif "config.json" in files and {"metrics.csv", "rounds.csv"} & {*files}:
            subfolders.clear()
            yield path
        else:
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        seen.add(path.resolve())
