"""`csi export`."""

from pathlib import Path
from typing import Any

import click

import csi_theory
from csi_theory.cli import options
from csi_theory.cli.options import option
from csi_theory.result import Result


@click.command()
@options.stored_run
@option("--out DIR", "The folder to write to.", required=True)
@option("--parquet", "Write the examples as Parquet, as is done anyway if any looks like a date.")
@options.as_json
@options.prints_result
def export(folder: Path, out: Path, parquet: bool, **opening: Any) -> Result:
    """Write a run's examples as JSON Lines, and a Hugging Face learner as a plain model folder.

    The column `source` says whose each label is: true, noisy, teacher, model or oracle.
    """
    return csi_theory.open_run(folder, **opening).export(out, parquet=parquet)
