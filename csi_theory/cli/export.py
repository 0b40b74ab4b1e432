"""`csi export`."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from csi_theory.cli import options
from csi_theory.cli.options import UserPath
from csi_theory.core.sizes import write_size
from csi_theory.errors import InputError
from csi_theory.store import storage

if TYPE_CHECKING:
    from csi_theory.runs.open import Run

EXAMPLES, MODEL = "examples.jsonl", "model"


@click.command()
@options.stored_run
@click.option("--out", type=UserPath(), required=True, metavar="DIR", help="Where to write.")
def export(folder: Path, round: int, out: Path, **machine: Any) -> None:
    """Write a run's examples as JSON Lines, and a Hugging Face learner as a plain model folder.

    Round 0 holds the true labels of the seed; the labels of later rounds are the model's.
    """
    run = options.open_stored(folder, round, **machine)
    for path in (out / EXAMPLES, out / MODEL):
        if path.exists():
            raise InputError(f"{path} exists; delete it or choose another --out")
    with run.setup.blaming():
        lines = "".join(json.dumps(row) + "\n" for row in _rows(run))
        out.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=storage.TEMPORARY, dir=out) as name:  # whole or not at all
            run.setup.learner.export(run.config, run.directory.model(run.round), Path(name, MODEL))
            Path(name, EXAMPLES).write_text(lines, encoding="utf-8", newline="\n")
            for path in sorted(Path(name).iterdir()):
                path.rename(out / path.name)
    click.echo("\n".join(str(path) for path in (out / EXAMPLES, out / MODEL) if path.exists()))


def _rows(run: "Run") -> Iterator[dict[str, Any]]:
    for number in range(run.round + 1):
        for problem, label in run.directory.written_examples(number):
            size = run.text.size(run.text.read_problem(problem))
            written = write_size(size) if isinstance(size, tuple) else int(size)
            yield {"problem": problem, "label": label, "size": written, "round": number}
