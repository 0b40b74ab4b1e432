"""`csi predict`."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from csi_theory.cli import options
from csi_theory.cli.options import UserPath
from csi_theory.core.sizes import covered, dimensions, span, write_size
from csi_theory.datasets.readers import JSON, TABLES, parse_rows, read_columns
from csi_theory.errors import InputError
from csi_theory.text import decode

if TYPE_CHECKING:
    from csi_theory.runs.open import Run

NO_ANSWER = "?"
Typed = tuple[str, str, str | None]  # where it stands, the problem, and its answer if it has one


class Question(NamedTuple):
    where: str
    problem: Any
    expected: Any  # None if no answer is given


@click.command(context_settings={"ignore_unknown_options": True})
@options.stored_run
@click.argument("problems", nargs=-1)
@click.option("--file", type=UserPath(), metavar="FILE", help="CSV, JSON Lines or plain lines.")
@options.columns
def predict(
    folder: Path,
    round: int,
    problems: Sequence[str],
    file: Path | None,
    columns: str | None,
    **machine: Any,
) -> None:
    """Answer PROBLEMS, a data file, or the lines of standard input, with a run's model.

    Problems look like 12+345, 123*45 or 00111. One with its answer, as in 12+34=46, is scored too.
    """
    if unknown := [text for text in problems if text.startswith("--") and text[2:3].isalpha()]:
        raise InputError(f"no such option: {unknown[0]}")
    if file and problems:
        raise InputError("give either problems or --file, not both")
    if len(problems) == 1 and problems[0].lower().endswith((*TABLES, *JSON, ".txt")):
        file = Path(problems[0]) if Path(problems[0]).is_file() else None
    run = options.open_stored(folder, round, **machine)
    model, task = run.model, run.setup.task
    with run.setup.blaming():
        typed = list(_typed(run, problems, file, read_columns(columns)))
        questions = [_read(run, *each) for each in typed]
        _caution(run, questions)
        answered = list(zip(questions, run.predict([q.problem for q in questions]), strict=True))
        lines = [NO_ANSWER if y is None else run.text.write_answer(y) for _, y in answered]
        scored = [(y, q.expected) for q, y in answered if q.expected is not None]
        hits = [y is not None and task.correct(y, expected) for y, expected in scored]
    for line in lines:  # one line an answer, whatever it holds
        click.echo("".join(c if len(f"a{c}b".splitlines()) == 1 else ascii(c)[1:-1] for c in line))
    unread = [q for q, label in answered if label is None]
    _warn_of(unread, f"{model.no_answer}, so {NO_ANSWER} stands for the answer")
    if hits:
        click.echo(f"correct: {sum(hits)}/{len(hits)} ({sum(hits) / len(hits):.1%})", err=True)


def _typed(
    run: "Run", problems: Sequence[str], file: Path | None, columns: Sequence[str]
) -> Iterator[Typed]:
    if problems and not file:
        lines = [decode(p.encode(errors="replace")).strip("\n") for p in problems]
        return _lines(run, "argument", lines, keep_blank=True)
    if not file and sys.stdin.isatty():
        click.echo("Type a problem a line, then Ctrl-D.", err=True)
    text = decode(file.read_bytes() if file else sys.stdin.buffer.read()).rstrip("\x1a")
    noun = f"{file}: line" if file else "line"
    if (rows := parse_rows(str(file or "standard input"), text, columns)) is None:
        return _lines(run, noun, text.split("\n"), keep_blank=False)
    return ((f"{noun} {row.line}", row.problem, row.label) for row in rows)


def _lines(run: "Run", noun: str, lines: Sequence[str], keep_blank: bool) -> Iterator[Typed]:
    """A space or `=` that the task's own text holds is part of the problem."""
    own = "".join(x + label for x, label in run.directory.written_examples(0))
    for number, line in enumerate(lines, start=1):
        if line.strip() or keep_blank:
            problem, _, answer = (line, "", "") if "=" in own else line.partition("=")
            if " " not in own or run.config.data_hash:
                problem, answer = problem.strip(), answer.strip()
            yield f"{noun} {number}", problem, None if answer.strip() in ("", "?") else answer


def _read(run: "Run", where: str, problem: str, answer: str | None) -> Question:
    text, most = run.text, run.setup.target.spec.largest
    try:
        if not problem.strip():
            raise ValueError("the problem is empty")
        x = text.read_problem(problem)
        expected = None if answer is None else text.read_label(answer)
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
    if max(dimensions(text.size(x))) > most:
        raise InputError(f"{where}: size {write_size(text.size(x))} is past the limit of {most:,}")
    return Question(where, x, expected)


def _caution(run: "Run", questions: Sequence[Question]) -> None:
    text, sizes = run.text, run.trained_sizes()
    if not questions:
        _warn("no problem was given")
    largest, least = write_size(max(sizes, key=dimensions)), span(sizes)[0]
    beyond = [q for q in questions if not covered(text.size(q.problem), sizes)]
    _warn_of(beyond, f"beyond the trained sizes, which end at {largest}; expect errors")
    if not run.setup.learner.pads(run.config):
        below = [q for q in questions if min(dimensions(text.size(q.problem))) < least]
        _warn_of(below, f"below the trained sizes, which start at {least}")
    unseen = [(q, run.model.unseen(text.write_problem(q.problem))) for q in questions]
    if kind := max((kind for _, kind in unseen), default=""):
        strange = [question for question, found in unseen if found]
        _warn_of(strange, f"has {kind} that the seed data never held; expect errors")


def _warn_of(questions: Sequence[Question], message: str) -> None:
    if questions:
        others = f" and {len(questions) - 1:,} more" if len(questions) > 1 else ""
        _warn(f"{questions[0].where}{others}: {message}")


def _warn(message: str) -> None:
    click.echo(f"warning: {message}", err=True)
