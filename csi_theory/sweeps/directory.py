"""A sweep's folder. It may hold a user's files too, so it records which names are ours."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from csi_theory.config.settings import StoredConfig
from csi_theory.errors import InputError
from csi_theory.store import storage
from csi_theory.store.directory import CONFIG
from csi_theory.sweeps.jobs import Job

RECORD, LOCK, TABLE = ".csi-sweep.json", ".csi-sweep.lock", "results.csv"


class SweepDirectory:
    def __init__(self, path: Path, also: Collection[str] = ()) -> None:
        """`also` names what else the command will write there."""
        self.path = path.absolute()
        self.runs, self.logs, self.table = (self.path / name for name in ("runs", "logs", TABLE))
        self._names = ("runs", "logs", TABLE, *also)
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; --out needs a folder")
        if (path / CONFIG).exists() and (path / "round-00").exists():
            raise InputError(f"{path} is the folder of one run; choose another --out")
        ours = self._record()
        for name in self._names:
            if name not in ours and ((path / name).exists() or (path / name).is_symlink()):
                raise InputError(
                    f"{path / name} was not made by this command; choose another --out"
                )

    @contextmanager
    def claim(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        with storage.locked(self.path / LOCK, "sweep"):
            self._save(dict.fromkeys(self._names, "") | self._record())
            self.runs.mkdir(exist_ok=True)
            yield

    def names(self) -> list[str]:
        """Of every run in the folder, whichever sweep file asked for it."""
        files = sorted(self.runs.glob(f"*/*/{CONFIG}"))
        return [file.parent.relative_to(self.runs).as_posix() for file in files]

    def stored(self) -> dict[str, StoredConfig]:
        found = {}
        for name in self.names():
            with suppress(InputError):  # a damaged run matters only to a sweep that holds it
                found[name] = StoredConfig.read(self.runs / name / CONFIG)
        return found

    def log(self, job: Job) -> Path:
        return self.logs / f"{job.name}.log"

    def prepare(self, job: Job) -> Path:
        """Make room for the job's log, and write the file for its --config."""
        file = self.logs / f"{job.name}.json"
        file.parent.mkdir(parents=True, exist_ok=True)
        if job.experiment is not None:
            storage.write_file(
                file, StoredConfig(job.experiment.config, job.experiment.given).json()
            )
        return file

    def write_table(self, data: bytes) -> Path | None:
        """Returns where the old table now lies, if somebody had edited it."""
        record, kept = self._record(), None
        ours = (record[TABLE], storage.digest(data))
        if self.table.exists() and storage.digest(self.table.read_bytes()) not in ours:
            names = (self.path / f"results-edited-{n}.csv" for n in count(1))
            kept = self.table.rename(next(name for name in names if not name.exists()))
        storage.write_file(self.table, data)
        self._save(record | {TABLE: storage.digest(data)})
        return kept

    def _record(self) -> dict[str, str]:
        """Our names, and for the table its hash as last written."""
        file = self.path / RECORD
        try:
            return dict(json.loads(file.read_bytes())) if file.exists() else {}
        except (ValueError, TypeError):
            raise InputError(f"{file} is damaged; choose another --out") from None

    def _save(self, record: dict[str, str]) -> None:
        storage.write_file(self.path / RECORD, json.dumps(record, indent=2).encode())
