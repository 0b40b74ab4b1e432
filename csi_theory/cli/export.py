"""`csi export`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from csi_theory.cli import options
from csi_theory.cli.options import option
from csi_theory.config.keys import Config
from csi_theory.core.sizes import write_size
from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.store import storage

if TYPE_CHECKING:
    from csi_theory.runs.open import Run

MODEL = "model"
DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:+Z-]+)?")


@click.command()
@options.stored_run
@option("--out DIR", "The folder to write to.", required=True)
@option("--parquet", "Write the examples as Parquet, whose columns keep their types.")
def export(folder: Path, round: int, out: Path, parquet: bool, **machine: Any) -> None:
    """Write a run's examples as JSON Lines, and a Hugging Face learner as a plain model folder.

    The column `source` says whose each label is: true, noisy, teacher, model or oracle.
    """
    run = options.open_stored(folder, round, **machine)
    examples = "examples.parquet" if parquet else "examples.jsonl"
    for path in (out / examples, out / MODEL):
        if path.exists():
            raise InputError(f"{path} exists; delete it or choose another --out")
    with run.experiment.blaming():
        rows = list(_rows(run))
        weights = run.directory.model(run.round)
        write = _write_parquet if parquet else _write_json_lines
        out.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=storage.TEMPORARY, dir=out) as name:  # whole or not at all
            write(rows, Path(name, examples))
            run.experiment.learner.export(run.config, weights, Path(name, MODEL))
            for path in sorted(Path(name).iterdir()):
                path.rename(out / path.name)
    click.echo("\n".join(str(path) for path in (out / examples, out / MODEL) if path.exists()))


def _rows(run: "Run") -> Iterator[dict[str, Any]]:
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
    # JSON has no way to tell Arrow's reader that such a string is not a date.
    texts = (row[column] for row in rows for column in ("problem", "label"))
    if date := next(filter(DATE.fullmatch, texts), None):
        click.echo(
            f"warning: load_dataset reads JSON text such as {date!r} as a date; export with"
            " --parquet to keep it as text",
            err=True,
        )
    file.write_bytes("".join(json.dumps(row) + "\n" for row in rows).encode())


def _write_parquet(rows: list[dict[str, Any]], file: Path) -> None:
    with importing("csi_theory"):
        import pyarrow.parquet
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file)
