"""`csi predict`."""

import difflib
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import click

from csi_theory.cli import options
from csi_theory.cli.options import option
from csi_theory.core.contract import Task
from csi_theory.core.sizes import covered, dimensions, span, write_size
from csi_theory.datasets.items import check_plain_lines
from csi_theory.datasets.labels import matches, read_test_label
from csi_theory.datasets.readers import COLUMNS, SUFFIXES, RowReader, TextRow, TextRows, read_format
from csi_theory.errors import InputError
from csi_theory.text import UTF8, decode

if TYPE_CHECKING:
    from csi_theory.runs.open import Run

NO_ANSWER, STDIN = "?", "standard input"
Written = Sequence[tuple[str, str]]  # examples as text


class GivenProblem(NamedTuple):
    where: str
    problem: Any
    expected: Any  # None if no answer is given


@click.command(context_settings={"ignore_unknown_options": True})
@options.stored_run
@click.argument("problems", nargs=-1)
@option("--file FILE", "Read the problems from a data file.")
@options.file_format
@option("--compose", "Split each problem down to the trained sizes, and combine the answers.")
def predict(
    folder: Path,
    round: int,
    problems: Sequence[str],
    file: Path | None,
    columns: Sequence[str],
    encoding: str | None,
    compose: bool,
    **machine: Any,
) -> None:
    """Answer PROBLEMS, a data file, or the lines of standard input, with a run's model.

    Problems look like 12+345, 123*45 or 00111. A problem that comes with its answer, as in
    12+34=46, is also scored.
    """
    if unknown := [text for text in problems if text.startswith("--") and text[2:3].isalpha()]:
        raise InputError(f"no such option: {unknown[0]}")
    if file and problems:
        raise InputError("give either problems or --file, not both")
    if len(problems) == 1 and _is_file_name(problems[0]) and Path(problems[0]).is_file():
        file, problems = Path(problems[0]), ()
    reader = RowReader(str(file or STDIN), read_format(columns, encoding), always_by_position=True)
    run = options.open_stored(folder, round, **machine)
    model, task = run.model, run.experiment.dataset.task
    with run.experiment.blaming():
        given = _read_all(run, problems, file, reader)
        _warn_of_unfamiliar(run, given, compose)
        labels = run.predict([each.problem for each in given], compose)
        answered = list(zip(given, labels, strict=True))
        lines = [NO_ANSWER if y is None else run.formatter.write_answer(y) for _, y in answered]
        hits = [
            matches(task, y, each.expected) for each, y in answered if each.expected is not None
        ]
    for line in lines:
        click.echo("".join(map(_escape_line_break, line)))
    unread = [each for each, label in answered if label is None]
    cause = "the rule composed no answer" if compose else model.no_answer
    _warn_of(unread, f"{cause}, so {NO_ANSWER} stands for the answer")
    if hits:
        click.echo(f"correct: {sum(hits)}/{len(hits)} ({sum(hits) / len(hits):.1%})", err=True)


def _is_file_name(text: str) -> bool:
    return text.lower().endswith(SUFFIXES)


def _escape_line_break(character: str) -> str:
    """Each answer takes one line, whatever it holds."""
    return character if character.splitlines() == [character] else ascii(character)[1:-1]


def _read_all(
    run: "Run", problems: Sequence[str], file: Path | None, reader: RowReader
) -> list[GivenProblem]:
    seed = run.directory.written_examples(0)
    reader.empty_labels = any(label == "" for _, label in seed)
    rows = _read_arguments(problems, seed) if problems else _read_file(file, reader)
    if not rows.header:
        own = "".join(x + label for x, label in seed)
        keep_spaces = " " in own and not run.config.data_hash
        rows[:] = [_split_line(row, "=" in own, keep_spaces) for row in rows]
    noun = "argument" if problems else "line"
    if file:
        noun = f"{file}: line"
    example = run.formatter.read_label(seed[0][1])
    given = [_read_one(run, f"{noun} {row.line}", row, example) for row in rows]
    remarks = list(rows.remarks)
    if not problems and not rows.header:
        written = [run.formatter.write_problem(each.problem) for each in given]
        remarks += check_plain_lines(reader.name, written, (x for x, _ in seed))
    for remark in remarks:
        click.echo(remark, err=True)
    return given


def _read_arguments(problems: Sequence[str], seed: Written) -> TextRows:
    names = list(filter(_is_file_name, problems))
    if names and not any(_is_file_name(x) for x, _ in seed):
        raise InputError(
            f"{names[0]} looks like a file's name; give one existing file with --file, or give"
            " this text on standard input if it is a problem"
        )
    texts = [decode(text.encode(errors="replace"), UTF8).strip("\n") for text in problems]
    return TextRows(TextRow(number, text, None) for number, text in enumerate(texts, start=1))


def _read_file(file: Path | None, reader: RowReader) -> TextRows:
    name, columns = reader.name, reader.format.columns
    if not file and sys.stdin.isatty():
        click.echo("Type one problem on each line, and then Ctrl-D.", err=True)
    with file.open("rb") if file else nullcontext(sys.stdin.buffer) as stream:
        rows = reader.read(stream)
    wanted = columns[0][1] if columns else COLUMNS[1]
    if rows.header and wanted not in (COLUMNS[1], *rows.header):
        if close := difflib.get_close_matches(wanted, rows.header, n=1, cutoff=0.8):
            raise InputError(f"{name} has no column {wanted!r}; did you mean {close[0]!r}?")
        if all(row.label is None for row in rows):
            _warn(f"{name} has no column {wanted!r}, so nothing is scored")
    return rows


def _split_line(row: TextRow, keep_equals: bool, keep_spaces: bool) -> TextRow:
    """Take the answer off a line. A space or `=` that the task's own text holds is kept."""
    problem, _, answer = (row.problem, "", "") if keep_equals else row.problem.partition("=")
    if not keep_spaces:
        problem, answer = problem.strip(), answer.strip()
    return TextRow(row.line, problem, None if answer.strip() in ("", "?") else answer)


def _read_one(run: "Run", where: str, row: TextRow, example: Any) -> GivenProblem:
    text, most = cast(Task, run.formatter), run.experiment.target.spec.largest
    try:
        if not row.problem.strip():
            raise ValueError("the problem is empty")
        x = text.read_problem(row.problem)
        expected = None if row.label is None else read_test_label(text, row.label, example)
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
    if max(dimensions(text.size(x))) > most:
        raise InputError(f"{where}: size {write_size(text.size(x))} is past the limit of {most:,}")
    return GivenProblem(where, x, expected)


def _warn_of_unfamiliar(run: "Run", given: Sequence[GivenProblem], compose: bool) -> None:
    text, sizes = run.formatter, run.trained_sizes()
    if not given:
        _warn("no problem was given")
    largest, least = write_size(max(sizes, key=dimensions)), span(sizes)[0]
    if not compose:
        beyond = [each for each in given if not covered(text.size(each.problem), sizes)]
        _warn_of(beyond, f"beyond the trained sizes, which end at {largest}; expect errors")
    if not run.experiment.learner.pads(run.config):
        below = [each for each in given if min(dimensions(text.size(each.problem))) < least]
        _warn_of(below, f"below the trained sizes, which start at {least}")
    unseen = [(each, run.model.unseen(text.write_problem(each.problem))) for each in given]
    if kind := max((kind for _, kind in unseen), default=""):
        strange = [each for each, found in unseen if found]
        _warn_of(strange, f"has {kind} that the seed data never held; expect errors")


def _warn_of(given: Sequence[GivenProblem], message: str) -> None:
    if given:
        others = f" and {len(given) - 1:,} more" if len(given) > 1 else ""
        _warn(f"{given[0].where}{others}: {message}")


def _warn(message: str) -> None:
    click.echo(f"warning: {message}", err=True)
