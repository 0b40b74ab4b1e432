"""A run directory. Its progress is whatever rounds it holds; the tables are made from them."""

import errno
import gzip
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from csi_theory.core.contract import Example, Formatter
from csi_theory.errors import InputError, RunError
from csi_theory.store import migrate, storage, trust
from csi_theory.store.manifest import Manifest
from csi_theory.store.storage import Files, Tables

LOCK, CONFIG = ".csi.lock", "config.json"
EXAMPLES, TABLES = "examples.json.gz", "tables.json"
DATA, SEED_MODEL = "data", "borrowed-seed-model"
CHECKPOINTS = "checkpoint-{}-" + "[0-9]" * 8  # a pattern for the round and the step
UNREACHED = "unreached.txt"
REPLIES = "replies.jsonl"  # a teacher's, which come before the config and suit any run
LITTER = (".DS_Store", "Thumbs.db", "desktop.ini", ".directory", ".gitkeep", ".ipynb_checkpoints")


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path

    def exists(self) -> bool:
        return (self.path / CONFIG).is_file()

    def manifest(self) -> Manifest:
        if not self.exists():
            raise InputError(f"{self.path} is not a run directory: it has no {CONFIG}")
        return Manifest.read(self.path / CONFIG)

    def require_free_or_a_run(self) -> None:
        if self.path.is_file():
            raise InputError(f"{self.path} is a file; --out needs a folder")
        if self.path.is_dir() and not self.exists():
            ours = (LOCK, REPLIES, storage.TEMPORARY, "._", *LITTER)
            names = sorted(path.name for path in self.path.iterdir())
            if foreign := [name for name in names if not name.startswith(ours)]:
                raise InputError(
                    f"{self.path} holds {foreign[0]} but no {CONFIG}, so it is not a run's"
                    " folder; choose a new or empty --out"
                )

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Lock the directory, for a new run or for the one that is stored there."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with storage.locked(self.path / LOCK, "process"):
                try:
                    storage.remove_temporaries(self.path)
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

    def write_manifest(self, manifest: Manifest) -> None:
        if not self.exists() or self.manifest().json() != manifest.json():
            storage.write_file(self.path / CONFIG, manifest.json())

    def end(self, leftovers: str) -> None:
        """Record that no round follows, and which problems got no label."""
        (self.path / UNREACHED).unlink(missing_ok=True)
        if leftovers:
            storage.write_file(self.path / UNREACHED, f"{leftovers}\n".encode())
        manifest, last = self.manifest(), self.rounds() - 1
        if last < manifest.config.rounds:  # a list of problems can run out
            self.write_manifest(manifest._replace(record=replace(manifest.record, last_round=last)))

    def is_finished(self) -> bool:
        config, _, record = self.manifest()
        return self.rounds() - 1 in (config.rounds, record.last_round)

    def leftovers(self) -> str:
        file = self.path / UNREACHED
        return file.read_text(encoding="utf-8").strip() if file.exists() else ""

    def keep(self, name: str, content: bytes | Files) -> None:
        """Copy in a file or a folder that the run needs, so that it opens without the original."""
        path = self.path / name
        files = {name: content} if isinstance(content, bytes) else content
        digests = {file: storage.digest(data) for file, data in files.items()}
        if name in (trust.SOURCE, *trust.CODE_FOLDERS):
            trust.remember(digests.values())
        if isinstance(content, bytes):
            storage.write_file(path, content)
        elif not path.exists() or storage.read_sums(path, f"delete {path}") != digests:
            storage.remove_folder(path)
            if files:
                storage.write_folder(path, files)

    def kept(self, name: str) -> Files:
        """The files of a folder that `keep` made; none if it made no such folder."""
        path = self.path / name
        remedy = f"delete {path}, and the run's command restores it"
        return storage.read_folder(path, remedy) if path.exists() else {}

    def rounds(self) -> int:
        """How many rounds are finished, the seed's included."""
        if not self.exists():
            return 0
        names = [p.name for p in self.path.iterdir() if re.fullmatch(r"round-\d+", p.name)]
        for number in range(len(names)):
            if not self.round_folder(number).is_dir():
                raise InputError(f"{self.round_folder(number)} is missing; {self._remedy(number)}")
        return len(names)

    def save_round(
        self,
        number: int,
        formatter: Formatter,
        examples: Sequence[Example],
        model: Files,
        tables: Tables,
    ) -> None:
        texts = [(formatter.write_problem(x), formatter.write_label(y)) for x, y in examples]
        packed = gzip.compress(json.dumps(texts).encode(), compresslevel=1, mtime=0)
        files = {**model, EXAMPLES: packed, TABLES: json.dumps(tables).encode()}
        trust.remember(storage.digest(model[n]) for n in model if n.startswith(trust.SAVED))
        storage.write_folder(self.round_folder(number), files)

    def read(self, number: int, name: str) -> bytes:
        folder, remedy = self.round_folder(number), self._remedy(number)
        files = storage.read_folder(folder, remedy, lambda listed: listed == name)
        if not files:
            raise InputError(f"{folder / storage.SUMS} is damaged; {remedy}")
        return files[name]

    def model(self, number: int) -> Files:
        """The files that the learner saved after a round."""
        return storage.read_folder(self.round_folder(number), self._remedy(number), is_model_file)

    def written_examples(self, number: int) -> list[tuple[str, str]]:
        return _unpack(self.read(number, EXAMPLES))

    def examples(self, number: int, formatter: Formatter) -> list[Example]:
        return read_examples(self.read(number, EXAMPLES), formatter)

    def tables(self, number: int) -> Tables:
        tables: Tables = json.loads(self.read(number, TABLES))
        if tables["rounds"][0]["round"] != number:
            raise InputError(
                f"{self.round_folder(number)} is a copy of another round; {self._remedy(number)}"
            )
        return tables

    def all_tables(self) -> list[Tables]:
        return [self.tables(number) for number in range(self.rounds())]

    def verify(self) -> None:
        for number in range(self.rounds()):
            self.model(number)
            self.read(number, EXAMPLES)
            self.tables(number)

    def save_checkpoint(self, number: int, step: int, files: Mapping[str, bytes]) -> None:
        """Part of a round. The older checkpoint goes only once this one is whole."""
        folder = self.path / f"checkpoint-{number:02}-{step:08}"
        storage.write_folder(folder, files)
        self.remove_checkpoints(keep=folder)

    def checkpoint(self, number: int) -> Files:
        """The round's latest checkpoint; empty if it has none."""
        folder = max(self.path.glob(CHECKPOINTS.format(f"{number:02}")), default=None)
        if folder is None:
            return {}
        return storage.read_folder(folder, f"delete {folder} to start that round again")

    def remove_checkpoints(self, keep: Path | None = None) -> None:
        for folder in self.path.glob(CHECKPOINTS.format("[0-9]*")):
            if folder != keep:
                storage.remove_folder(folder)

    def round_folder(self, number: int) -> Path:
        return self.path / f"round-{number:02}"

    def _remedy(self, number: int) -> str:
        return f"delete {self.round_folder(number).name} and any later rounds to train them again"


def is_model_file(name: str) -> bool:
    return name not in (EXAMPLES, TABLES, CONFIG, *migrate.RETIRED_FILES)


def model_in(files: Files) -> Files:
    return {name: data for name, data in files.items() if is_model_file(name)}


def read_examples(packed: bytes, formatter: Formatter) -> list[Example]:
    written = _unpack(packed)
    try:
        return [(formatter.read_problem(x), formatter.read_label(label)) for x, label in written]
    except ValueError as error:
        raise InputError(f"the task cannot read the run's examples: {error}") from None


def _unpack(packed: bytes) -> list[tuple[str, str]]:
    return [(x, label) for x, label in json.loads(gzip.decompress(packed))]
