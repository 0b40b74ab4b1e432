"""Find and read runs: those under a user's folder, and the recorded ones that ship with csi.

Recorded runs are packed into one CSV file for each table. Its `run` column holds the number under
which runs.json lists the run's name, its config.json and its attempts.json.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from csi_theory.errors import InputError
from csi_theory.store.results import COLUMNS, Results, Row, write_table

RECORDED = Path(__file__).parent / "recorded"
INDEX = "runs.json"
DOCUMENTS = ("config.json", "attempts.json")


def read_runs(folder: Path) -> dict[Path, Results]:
    """The runs at any depth under `folder`, or packed in it, by their paths from there."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    if (folder / INDEX).exists() and (folder / "metrics.csv").exists():
        with TemporaryDirectory() as unpacked:
            unpack("", Path(unpacked), folder)
            return read_runs(Path(unpacked))
    return {path.relative_to(folder): _read_whole(path) for path in _run_folders(folder)}


def recorded_names(name: str = "", packed: Path = RECORDED) -> list[str]:
    """A name is like a path: it selects one run, or all the runs under it."""
    return [entry["name"] for entry in _select(name, packed)]


def unpack(name: str, out: Path, packed: Path = RECORDED) -> None:
    """Write the runs that `name` selects under `out`, as run directories without their models."""
    entries = _select(name, packed)
    tables = {table: _lines_by_run(packed, table) for table in COLUMNS}
    for entry in entries:
        folder = out / Path(entry["name"]).relative_to(name)
        folder.mkdir(parents=True, exist_ok=True)
        for document in DOCUMENTS:
            (folder / document).write_text(json.dumps(entry[document], indent=2) + "\n")
        for table, lines in tables.items():
            heads = write_table(table, [])
            (folder / f"{table}.csv").write_bytes(heads + b"".join(lines[entry["run"]]))


def record(name: str, folder: Path, packed: Path = RECORDED) -> list[str]:
    """Pack the runs under `folder` in place of those that `name` selects. Returns their names."""
    entries = [entry for entry in _read_index(packed) if not _is_under(entry["name"], name)]
    tables = {table: _lines_by_run(packed, table) for table in COLUMNS}
    first_number = max((entry["run"] for entry in entries), default=0) + 1
    for number, path in enumerate(read_runs(folder), start=first_number):
        documents = {file: json.loads((folder / path / file).read_bytes()) for file in DOCUMENTS}
        entries.append({"run": number, "name": (name / path).as_posix(), **documents})
        for table, lines in tables.items():
            lines[number] = _lines(folder / path / f"{table}.csv")

    numbers = [entry["run"] for entry in entries]
    for table, lines in tables.items():
        rows = b"".join(b"%d,%s" % (number, line) for number in numbers for line in lines[number])
        (packed / f"{table}.csv").write_bytes(b"run," + write_table(table, []) + rows)
    index = ",\n".join(json.dumps(entry, separators=(",", ":")) for entry in entries)
    (packed / INDEX).write_text(f"[\n{index}\n]\n", newline="\n")
    return [entry["name"] for entry in entries if entry["run"] >= first_number]


def _select(name: str, packed: Path) -> list[Row]:
    entries = [entry for entry in _read_index(packed) if _is_under(entry["name"], name)]
    if not entries:
        raise InputError(f"no recorded run is called {name}; csi recorded lists their names")
    return entries


def _is_under(name: str, prefix: str) -> bool:
    return Path(name).is_relative_to(prefix)


def _read_index(packed: Path) -> list[Row]:
    return json.loads((packed / INDEX).read_bytes()) if (packed / INDEX).exists() else []


def _lines_by_run(packed: Path, table: str) -> dict[int, list[bytes]]:
    lines = defaultdict(list)
    for line in _lines(packed / f"{table}.csv"):
        number, _, cells = line.partition(b",")
        lines[int(number)].append(cells)
    return lines


def _lines(file: Path) -> list[bytes]:
    """Those below the header. An older run lacks the newer tables."""
    return file.read_bytes().splitlines(keepends=True)[1:] if file.exists() else []


def _read_whole(folder: Path) -> Results:
    """A run whose tables lack no row that its config promises."""
    run = Results.read(folder)
    numbers = list(range(len(run.rounds)))
    rows = [row for row in run.metrics if row["slice"] == "all"] + run.agreement
    scored = {(row["round"], row["size"]) for row in rows}
    due = {(row["round"], row["size"]) for row in run.sizes if row["round"] in numbers}
    if run.finished:
        due |= {(numbers[-1], row["size"]) for row in run.sizes}
    is_whole = {
        "rounds": [row["round"] for row in run.rounds] == numbers
        and {number for number, _ in scored} <= {*numbers},
        "sizes": {size for _, size in scored} <= {row["size"] for row in run.sizes},
        "metrics": due <= scored or bool(run.config.data_hash),  # a file's size may have no test
        "counts": {row["round"] for row in run.counts} == set(numbers[1:]),
    }
    for table in is_whole:
        if not is_whole[table]:
            raise InputError(f"{folder / table}.csv lacks rows; its csi run command rebuilds it")
    return run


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
