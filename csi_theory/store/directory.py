"""A run directory. Its progress is whatever rounds it holds; the tables are rebuilt from them."""

import errno
import gzip
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from csi_theory.config.comparison import compare_to_resume, describe
from csi_theory.config.keys import Config
from csi_theory.config.settings import StoredConfig
from csi_theory.core.contract import Example, Formatter
from csi_theory.errors import InputError, RunError
from csi_theory.store import storage
from csi_theory.store.results import Tables, merge, read_config, write_table
from csi_theory.store.storage import Files

LOCK, CONFIG = ".csi.lock", "config.json"
EXAMPLES, TABLES = "examples.json.gz", "tables.json"
ORIGIN = "origin.txt"  # the run and the round that a folder was written for
CHECKPOINTS = "checkpoint-{}-" + "[0-9]" * 8  # a pattern for the round and the step
UNREACHED = "unreached.txt"
REPLIES = "replies.jsonl"  # a teacher's, which come before the config and suit any run
LITTER = (".DS_Store", "Thumbs.db", "desktop.ini", ".directory", ".gitkeep", ".ipynb_checkpoints")


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path

    def stored(self) -> StoredConfig | None:
        return StoredConfig.read(self.path / CONFIG) if (self.path / CONFIG).exists() else None

    @contextmanager
    def claim(self, run: StoredConfig) -> Iterator[None]:
        """Lock the directory for `run`, which is new or resumes the one that is stored there."""
        self.refuse_unless_for(run.config)  # before the lock, which would litter a user's folder
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with storage.locked(self.path / LOCK, "process"):
                self.refuse_unless_for(run.config)
                try:
                    storage.remove_temporaries(self.path)
                    if stored := self.stored():
                        self.verify()
                    run = run._replace(id=stored.id if stored else _new_id(run.config))
                    if not stored or stored.config != run.config:
                        storage.write_file(self.path / CONFIG, run.json())
                    yield
                finally:
                    storage.remove_temporaries(self.path)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise RunError(
                f"cannot write to {self.path}: {error.strerror}. The finished rounds are intact;"
                " make room, and the same command resumes"
            ) from None

    def refuse_unless_for(self, config: Config) -> None:
        if stored := self.stored():
            if differences := compare_to_resume(stored.config, config):
                raise InputError(
                    f"{self.path} holds another run ({describe(differences)}); choose another --out"
                )
        elif self.path.is_dir():
            allowed = (LOCK, REPLIES, *LITTER)
            names = sorted(p.name for p in self.path.iterdir() if p.name not in allowed)
            if foreign := [n for n in names if not n.startswith((storage.TEMPORARY, "._"))]:
                raise InputError(
                    f"{self.path} holds {foreign[0]} but no config.json, so it is not a run's"
                    " folder; choose a new or empty --out"
                )
        elif self.path.exists():
            raise InputError(f"{self.path} is a file; --out needs a folder")

    def end(self, leftovers: str) -> None:
        """Record that no round follows, and which problems got no label."""
        (self.path / UNREACHED).unlink(missing_ok=True)
        if leftovers:
            storage.write_file(self.path / UNREACHED, f"{leftovers}\n".encode())
        stored = StoredConfig.read(self.path / CONFIG)
        ended = replace(stored.config, rounds=self.rounds() - 1)  # a list of problems can run out
        if ended != stored.config:
            storage.write_file(self.path / CONFIG, stored._replace(config=ended).json())

    def leftovers(self) -> str:
        file = self.path / UNREACHED
        return file.read_text(encoding="utf-8").strip() if file.exists() else ""

    def keep(self, copies: Mapping[str, bytes | Files]) -> None:
        """Copy in files and folders that the run needs, so that it opens without the originals."""
        for name, content in copies.items():
            if content and not (self.path / name).exists():
                if isinstance(content, bytes):
                    storage.write_file(self.path / name, content)
                else:
                    storage.write_folder(self.path / name, content)

    def kept(self, name: str, digest: str) -> Path:
        """A copy that `keep` made, if it is still the one that the config names."""
        copy, remedy = self.path / name, "move it away, and the csi run command restores it"
        if copy.is_dir():
            files = storage.read_folder(copy, f"for {copy}: {remedy}")
        else:
            files = {name: copy.read_bytes()} if copy.exists() else {}
        if not files or storage.digest_all(files) != digest:
            raise InputError(f"{copy} is missing, or is not the run's own copy; {remedy}")
        return copy

    def rounds(self) -> int:
        """How many rounds are finished, the seed's included."""
        names = [p.name for p in self.path.iterdir() if re.fullmatch(r"round-\d+", p.name)]
        last = read_config(self.path).rounds
        if stray := [name for name in names if int(name.removeprefix("round-")) > last]:
            raise InputError(
                f"{self.path / stray[0]} is no part of this run, which ends with round {last};"
                " move it away"
            )
        for number in range(len(names)):
            if not self._round(number).is_dir():
                raise InputError(f"{self._round(number)} is missing; {self._remedy(number)}")
            self._require_origin(self._round(number), number, self._remedy(number))
        return len(names)

    def save_round(
        self,
        number: int,
        formatter: Formatter,
        examples: Sequence[Example],
        model: Files,
        tables: Tables,
    ) -> None:
        texts = [
            (formatter.write_problem(x), formatter.write_label(label)) for x, label in examples
        ]
        packed = gzip.compress(json.dumps(texts).encode(), compresslevel=1, mtime=0)
        files = {**model, EXAMPLES: packed, TABLES: json.dumps(tables).encode()}
        storage.write_folder(self._round(number), files | self._origin(number))

    def read(self, number: int, name: str) -> bytes:
        folder, remedy = self._round(number), self._remedy(number)
        files = storage.read_folder(folder, remedy, lambda listed: listed == name)
        if not files:
            raise InputError(f"{folder / storage.SUMS} is damaged; {remedy}")
        return files[name]

    def model(self, number: int) -> Files:
        """The files that the learner saved after a round."""
        folder, others = self._round(number), (EXAMPLES, TABLES, ORIGIN)
        return storage.read_folder(folder, self._remedy(number), lambda name: name not in others)

    def written_examples(self, number: int) -> list[tuple[str, str]]:
        return _unpack(self.read(number, EXAMPLES))

    def examples(self, number: int, formatter: Formatter) -> list[Example]:
        return read_examples(self.read(number, EXAMPLES), formatter)

    def tables(self, number: int) -> Tables:
        tables: Tables = json.loads(self.read(number, TABLES))
        return tables

    def all_tables(self) -> list[Tables]:
        """Those of each finished round. They have checksums, where the CSV files have none."""
        return [self.tables(number) for number in range(self.rounds())]

    def verify(self) -> None:
        for number in range(self.rounds()):
            self.model(number)
            self.read(number, EXAMPLES)
            self.read(number, TABLES)

    def table_files(self, by_round: Sequence[Tables]) -> Files:
        return {f"{name}.csv": write_table(name, rows) for name, rows in merge(by_round).items()}

    def write_tables(self, by_round: Sequence[Tables]) -> None:
        for name, data in self.table_files(by_round).items():
            storage.write_file(self.path / name, data)

    def save_checkpoint(self, number: int, step: int, files: Mapping[str, bytes]) -> None:
        """Part of a round. The older checkpoint goes only once this one is whole."""
        folder = self.path / f"checkpoint-{number:02}-{step:08}"
        storage.write_folder(folder, {**files, **self._origin(number)})
        self.remove_checkpoints(keep=folder)

    def checkpoint(self, number: int) -> Files:
        """The round's latest checkpoint; empty if it has none."""
        folder = max(self.path.glob(CHECKPOINTS.format(f"{number:02}")), default=None)
        if folder is None:
            return {}
        remedy = f"delete {folder} to start that round again"
        self._require_origin(folder, number, remedy)
        return storage.read_folder(folder, remedy, lambda name: name != ORIGIN)

    def remove_checkpoints(self, keep: Path | None = None) -> None:
        for folder in self.path.glob(CHECKPOINTS.format("[0-9]*")):
            if folder != keep:
                storage.remove_folder(folder)

    def _origin(self, number: int) -> Files:
        run_id = StoredConfig.read(self.path / CONFIG).id
        return {ORIGIN: f"round {number} of run {run_id}\n".encode()} if run_id else {}

    def _require_origin(self, folder: Path, number: int, remedy: str) -> None:
        """A folder that was copied in matches its own checksums, so they do not show this."""
        if storage.read_folder(folder, remedy, lambda name: name == ORIGIN) != self._origin(number):
            raise InputError(f"{folder} is damaged (it is from another run or round); {remedy}")

    def _round(self, number: int) -> Path:
        return self.path / f"round-{number:02}"

    def _remedy(self, number: int) -> str:
        return f"delete {self._round(number).name} and any later rounds to train them again"


def _new_id(config: Config) -> str:
    """Equal for runs that differ only in their number of rounds, since their rounds are equal."""
    return storage.digest(StoredConfig(replace(config, rounds=0), ()).json())[:16]


def read_examples(packed: bytes, formatter: Formatter) -> list[Example]:
    written = _unpack(packed)
    try:
        return [(formatter.read_problem(x), formatter.read_label(label)) for x, label in written]
    except ValueError as error:
        raise InputError(f"the task cannot read the run's examples: {error}") from None


def _unpack(packed: bytes) -> list[tuple[str, str]]:
    return [(x, label) for x, label in json.loads(gzip.decompress(packed))]
