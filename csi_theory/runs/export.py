"""A run's examples and model, as other libraries read them."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from csi_theory.config.keys import Config
from csi_theory.core.sizes import write_size
from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.log import logger
from csi_theory.result import Result
from csi_theory.runs.open import StoredRun
from csi_theory.store import storage

MODEL = "model"
DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:+Z-]+)?")


@dataclass(frozen=True)
class Exported(Result):
    """The paths that were written, over which it iterates."""

    files: Sequence[Path]

    def __iter__(self) -> Iterator[Path]:
        return iter(self.files)

    def __str__(self) -> str:
        return "\n".join(map(str, self.files))

    def to_dict(self) -> dict[str, Any]:
        return {"files": list(map(str, self.files))}

    def rows(self) -> list[dict[str, Any]]:
        return [{"file": str(file)} for file in self.files]


def export(run: StoredRun, out: Path, parquet: bool) -> Exported:
    rows = list(_rows(run))
    # JSON has no way to tell Arrow's reader that such a string is not a date.
    texts = (row[column] for row in rows for column in ("problem", "label"))
    if not parquet and (date := next(filter(DATE.fullmatch, texts), None)):
        logger.warning(f"this export needs Parquet: from JSON, {date!r} would load as a date")
        parquet = True
    examples = "examples.parquet" if parquet else "examples.jsonl"
    for path in (out / examples, out / MODEL):
        if path.exists():
            raise InputError(f"{path} exists; delete it or choose another --out")
    weights = run.directory.model(run.round)
    write = _write_parquet if parquet else _write_json_lines
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=storage.TEMPORARY, dir=out) as name:  # whole or not at all
        write(rows, Path(name, examples))
        if run.config.learner.startswith("hf:"):
            run.factory.export(run.config, weights, Path(name, MODEL))
        for path in sorted(Path(name).iterdir()):
            path.rename(out / path.name)
    return Exported([path for path in (out / examples, out / MODEL) if path.exists()])


def _rows(run: StoredRun) -> Iterator[dict[str, Any]]:
    for number in range(run.round + 1):
        source = _source(run.config, number)
        for problem, label in run.directory.written_examples(number):
            size = run.formatter.size(run.formatter.read_problem(problem))
            written = write_size(size) if isinstance(size, tuple) else int(size)
            yield {
                "problem": problem,
                "label": label,
                "size": written,
                "round": number,
                "source": source,
            }


def _source(config: Config, number: int) -> str:
    """Whose labels a round holds. `data.noise` makes some of the seed's wrong on purpose."""
    if number > 0:
        return "oracle" if config.strategy == "oracle" else "model"
    if config.teacher:
        return "teacher"
    return "noisy" if config.data.noise else "true"


def _write_json_lines(rows: list[dict[str, Any]], file: Path) -> None:
    file.write_bytes("".join(json.dumps(row) + "\n" for row in rows).encode())


def _write_parquet(rows: list[dict[str, Any]], file: Path) -> None:
    with importing("csi_theory"):
        import pyarrow.parquet
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file)
