"""A sweep's folder. It may hold a user's files too, so it records which names are ours."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from csi_theory.config.keys import settings_in_use
from csi_theory.core.sizes import write_size
from csi_theory.errors import InputError
from csi_theory.log import logger
from csi_theory.store import storage
from csi_theory.store.directory import CONFIG, RunDirectory
from csi_theory.store.results import COLUMNS, Results, share
from csi_theory.sweeps.file import SEED_MODELS
from csi_theory.tables import csv_bytes

RECORD, LOCK, TABLE = ".csi-sweep.json", ".csi-sweep.lock", "results.csv"
FIRST_COLUMNS = ("run", "target", "preset", "strategy", "seed")


class SweepDirectory:
    def __init__(self, path: Path, outputs: Collection[str] = ()) -> None:
        """`outputs` names what else the command will write there."""
        self.path = path.absolute()
        self.runs, self.logs, self.table = (self.path / name for name in ("runs", "logs", TABLE))
        self._names = dict.fromkeys(("runs", "logs", TABLE, *outputs), "")
        if path.is_file() or RunDirectory(path).round_folder(0).exists():
            raise InputError(f"{path} is a file or the folder of one run; choose another --out")
        for file in (path / name for name in self._names.keys() - self._record()):
            if file.exists() or file.is_symlink():
                raise InputError(f"{file} was not made by this command; choose another --out")

    @contextmanager
    def claim(self) -> Iterator[None]:
        """However the sweep ends, the table then has the scores so far."""
        self.path.mkdir(parents=True, exist_ok=True)
        with storage.locked(self.path / LOCK, "sweep"):
            self._save(self._names | self._record())
            self.runs.mkdir(exist_ok=True)
            try:
                yield
            finally:
                self._write_table(self._scores())

    def names(self) -> list[str]:
        """Of every run in the folder, whichever sweep asked for it."""
        files = sorted(self.runs.glob(f"*/*/{CONFIG}"))
        return [file.parent.relative_to(self.runs).as_posix() for file in files]

    def _scores(self) -> bytes:
        """With the settings that tell the runs apart."""
        rows, values = [], dict[str, set[Any]]()
        for name in self.names():
            if name.startswith(f"{SEED_MODELS}/"):
                continue
            try:
                run = Results.read(self.runs / name)
            except InputError as error:
                logger.warning(f"{TABLE} lacks {name}: {error}")
                continue
            settings = settings_in_use(run.config) | {"run": name}
            for key, value in settings.items():
                values.setdefault(key, set()).add(value)
            for row in run.metrics:
                score = {"size": write_size(row["size"]), "accuracy": share([row])}
                rows.append(settings | row | score)
        varied = [key for key in values if len(values[key]) > 1 and key not in FIRST_COLUMNS]
        *scores, unseen_correct, unseen_total = COLUMNS["metrics"]
        columns = [*FIRST_COLUMNS, *varied, *scores, "accuracy", unseen_correct, unseen_total]
        return csv_bytes(rows, columns)

    def _write_table(self, data: bytes) -> None:
        record = self._record()
        ours = (record[TABLE], storage.digest(data))
        if self.table.exists() and storage.digest(self.table.read_bytes()) not in ours:
            names = (self.path / f"results-edited-{n}.csv" for n in count(1))
            kept = self.table.rename(next(name for name in names if not name.exists()))
            logger.warning(f"{TABLE} had been edited; that version is now {kept}")
        storage.write_file(self.table, data)
        self._save(record | {TABLE: storage.digest(data)})

    def _record(self) -> dict[str, str]:
        """Our names, and for the table its hash as last written."""
        file = self.path / RECORD
        try:
            return dict(json.loads(file.read_bytes())) if file.exists() else {}
        except (ValueError, TypeError):
            raise InputError(f"{file} is damaged; choose another --out") from None

    def _save(self, record: dict[str, str]) -> None:
        storage.write_file(self.path / RECORD, json.dumps(record, indent=2).encode())
