"""`csi export`."""

import json
from pathlib import Path
from typing import Any

import click

from csi_theory.cli import options
from csi_theory.cli.options import UserPath
from csi_theory.core.sizes import write_size
from csi_theory.errors import InputError
from csi_theory.learners.protocol import Machine
from csi_theory.store import storage

EXAMPLES, MODEL = "examples.jsonl", "model"


@click.command()
@options.stored_run
@click.option("--out", type=UserPath(), required=True, metavar="DIR", help="Where to write.")
def export(folder: Path, round: int, out: Path, **machine: Any) -> None:
    """Write a run's examples as JSON Lines, and a Hugging Face learner as a plain model folder.

    Round 0 holds the true labels of the seed; the labels of later rounds are the model's.
    """
    from csi_theory.runs.open import Run

    run = Run(folder, round, Machine(**machine))
    for path in (out / EXAMPLES, out / MODEL):
        if path.exists():
            raise InputError(f"{path} exists; delete it or choose another --out")
    lines, text = [], run.text
    with run.setup.blaming():
        for number in range(run.round + 1):
            for problem, label in run.directory.written_examples(number):
                size = text.size(text.read_problem(problem))
                size = write_size(size) if isinstance(size, tuple) else int(size)  # type: ignore[assignment]
                row = {"problem": problem, "label": label, "size": size, "round": number}
                lines.append(json.dumps(row) + "\n")
        out.mkdir(parents=True, exist_ok=True)
        run.setup.learner.export(run.config, run.directory.model(run.round), out / MODEL)
    storage.write_file(out / EXAMPLES, "".join(lines).encode())
    click.echo("\n".join(str(path) for path in (out / EXAMPLES, out / MODEL) if path.exists()))
