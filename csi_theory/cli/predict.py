"""`csi predict`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import csi_theory
from csi_theory.cli import options
from csi_theory.cli.options import option
from csi_theory.datasets.readers import SUFFIXES, read_format, read_lines
from csi_theory.errors import InputError
from csi_theory.runs import predict as predicting
from csi_theory.text import decode

STDIN = "standard input"


@click.command(context_settings={"ignore_unknown_options": True})  # -1+2 is a problem
@options.stored_run
@click.argument("problems", nargs=-1)
@option("--file FILE", "Read the problems from a data file.")
@options.file_format
@option("--compose", "Split each problem down to the trained sizes, and combine the answers.")
@options.as_json
@options.prints_result
def predict(
    folder: Path,
    round: int,
    problems: Sequence[str],
    file: Path | None,
    columns: Sequence[str],
    encoding: str | None,
    compose: bool,
    **machine: Any,
) -> predicting.Predictions:
    """Answer PROBLEMS, a data file, or the lines of standard input, with a run's model.

    Problems look like 12+345, 123*45 or 00111. A problem that comes with its answer, as in
    12+34=46, is also scored.
    """
    for text in problems:
        if text.startswith("--") and text[2:3].isalpha():
            raise InputError(f"no such option: {text}")
        if text.lower().endswith((*SUFFIXES, ".txt")):
            raise InputError(
                f"{text} could be a file or a problem; give a file with --file, and such a problem"
                " on standard input"
            )
    run = csi_theory.open_run(folder, round, **machine)
    if file or problems or columns:
        texts = [decode(text.encode(errors="replace"), "utf-8").strip("\n") for text in problems]
        return predicting.predict(
            run, texts, file=file, columns=columns, encoding=encoding, compose=compose
        )
    if sys.stdin.isatty():
        options.say("Type one problem on each line, and then Ctrl-D.")
    lines = read_lines(sys.stdin.buffer, STDIN, read_format(None, encoding).encoding)
    return predicting.predict_lines(run, STDIN, lines, compose)
