"""A run directory. Its progress is whatever rounds it holds; the tables are rebuilt from them."""

import errno
import gzip
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from csi_theory.core.contract import Example, Task
from csi_theory.errors import InputError, RunError
from csi_theory.runs import storage
from csi_theory.runs.config import Config
from csi_theory.runs.results import COLUMNS, FORMAT, Row, read_config, write_table
from csi_theory.runs.schema import settings_of
from csi_theory.runs.settings import SOURCE, differences

LOCK = ".csi.lock"
WEIGHTS, EXAMPLES, TABLES = "weights.safetensors", "examples.json.gz", "tables.json"
Tables = dict[str, list[Row]]


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def claim(self, config: Config) -> Iterator[None]:
        """Hold the directory for a run of `config`: a new one, or the one begun there."""
        self.refuse_unless_for(config)  # before the lock, which would litter a stranger's folder
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / LOCK, timeout=0):
                self.refuse_unless_for(config)
                try:
                    storage.remove_temporaries(self.path)
                    if not (self.path / "config.json").exists():
                        storage.write_file(self.path / "config.json", config_json(config))
                    yield
                finally:
                    storage.remove_temporaries(self.path)
        except Timeout:
            raise InputError(f"{self.path} is in use by another process") from None
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise RunError(
                f"cannot write to {self.path}: {error.strerror}. The finished rounds are intact;"
                " make room, and the same command goes on"
            ) from None

    def refuse_unless_for(self, config: Config) -> None:
        if (self.path / "config.json").exists():
            if found := differences(settings_of(read_config(self.path)), settings_of(config)):
                raise InputError(f"{self.path} holds another run ({found}); choose another --out")
        elif self.path.is_dir():
            names = sorted(p.name for p in self.path.iterdir())
            if foreign := [n for n in names if n != LOCK and not n.startswith(storage.TEMPORARY)]:
                raise InputError(
                    f"{self.path} holds {foreign[0]} but no config.json, so it is not a run's"
                    " folder; choose a new or empty --out"
                )
        elif self.path.exists():
            raise InputError(f"{self.path} is a file; --out needs a folder")

    def keep_source(self, file: Path, config: Config) -> None:
        """Copy in a user's task, so that the run can answer problems without it."""
        if not (self.path / SOURCE).exists():
            storage.write_file(self.path / SOURCE, file.read_bytes())
        self.source(config)

    def source(self, config: Config) -> Path:
        copy = self.path / SOURCE
        if not copy.is_file() or storage.digest(copy.read_bytes()) != config.source_hash:
            raise InputError(
                f"{copy} is missing or changed; move it away, and the csi run command restores it"
            )
        return copy

    def rounds(self) -> int:
        """How many rounds are finished, the seed's included."""
        names = [p.name for p in self.path.iterdir() if re.fullmatch(r"round-\d+", p.name)]
        for number in range(len(names)):
            if not self._round(number).is_dir():
                raise InputError(f"{self._round(number)} is missing; {self._remedy(number)}")
        return len(names)

    def save_round(
        self, number: int, task: Task, examples: Sequence[Example], weights: bytes, tables: Tables
    ) -> None:
        texts = [(task.write_problem(x), task.write_label(label)) for x, label in examples]
        packed = gzip.compress(json.dumps(texts).encode(), compresslevel=1, mtime=0)
        files = {WEIGHTS: weights, EXAMPLES: packed, TABLES: json.dumps(tables).encode()}
        storage.write_folder(self._round(number), files)

    def weights(self, number: int) -> bytes:
        return self._read(number, WEIGHTS)

    def examples(self, number: int, task: Task) -> list[Example]:
        texts = json.loads(gzip.decompress(self._read(number, EXAMPLES)))
        try:
            return [(task.read_problem(x), task.read_label(label)) for x, label in texts]
        except ValueError as error:
            raise InputError(f"the task cannot read round {number}'s examples: {error}") from None

    def tables(self, number: int) -> Tables:
        tables: Tables = json.loads(self._read(number, TABLES))
        return tables

    def verify(self) -> None:
        for number in range(self.rounds()):
            for name in (WEIGHTS, EXAMPLES, TABLES):
                self._read(number, name)

    def write_tables(self, by_round: Sequence[Tables]) -> None:
        for name in COLUMNS:
            rows = [row for tables in by_round for row in tables.get(name, [])]
            storage.write_file(self.path / f"{name}.csv", write_table(name, rows))

    def save_checkpoint(self, number: int, step: int, files: Mapping[str, bytes]) -> None:
        """Part of a round. The older checkpoint goes only once this one is whole."""
        folder = self.path / f"checkpoint-{number:02}-{step:08}"
        storage.write_folder(folder, files)
        self.remove_checkpoints(keep=folder)

    def checkpoint(self, number: int, name: str) -> bytes | None:
        """A file of the round's latest checkpoint, if it has one."""
        folder = max(self._checkpoints(f"{number:02}"), default=None)
        if folder is None:
            return None
        return storage.read_checked(folder / name, f"delete {folder} to start that round again")

    def remove_checkpoints(self, keep: Path | None = None) -> None:
        for folder in self._checkpoints(r"\d+"):
            if folder != keep:
                storage.remove_folder(folder)

    def record_attempt(self, attempt: Mapping[str, Any]) -> None:
        file = self.path / "attempts.json"
        try:
            attempts = [*json.loads(file.read_bytes()), attempt] if file.exists() else [attempt]
        except (ValueError, TypeError):
            raise InputError(f"{file} is damaged; delete it to go on without that record") from None
        storage.write_file(file, (json.dumps(attempts, indent=2) + "\n").encode())

    def _checkpoints(self, number: str) -> list[Path]:
        return [
            p for p in self.path.iterdir() if re.fullmatch(rf"checkpoint-{number}-\d{{8}}", p.name)
        ]

    def _round(self, number: int) -> Path:
        return self.path / f"round-{number:02}"

    def _read(self, number: int, name: str) -> bytes:
        return storage.read_checked(self._round(number) / name, self._remedy(number))

    def _remedy(self, number: int) -> str:
        return f"delete {self._round(number).name} and any later rounds to train them again"


def config_json(config: Config) -> bytes:
    return (json.dumps({"format": FORMAT, "config": asdict(config)}, indent=2) + "\n").encode()
