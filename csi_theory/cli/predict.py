"""`csi predict`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from csi_theory.cli.run import UserPath
from csi_theory.core.contract import Task
from csi_theory.core.sizes import covered, dimensions, span, write_size
from csi_theory.errors import InputError
from csi_theory.runs.config import MOST_SIZE
from csi_theory.runs.machine import Machine
from csi_theory.runs.settings import MOST_FACTOR_DIGITS
from csi_theory.tasks.targets import blaming
from csi_theory.text import decode

NO_ANSWER = "?"


class Question(NamedTuple):
    where: str
    problem: Any
    expected: Any  # None if the line gives no answer


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("folder", metavar="DIR", type=UserPath())
@click.argument("problems", nargs=-1)
@click.option(
    "--device", metavar="NAME", default="cpu", show_default=True, help="Any torch device."
)
@click.option("--threads", type=click.IntRange(1, 1024), default=1, show_default=True)
def predict(folder: Path, problems: Sequence[str], device: str, threads: int) -> None:
    """Answer PROBLEMS, or the lines of standard input, with a run's model.

    Problems look like 12+345, 123*45 or 00111. One with its answer, as in 12+34=46, is scored too.
    """
    from csi_theory.runs.trained import Trained

    if options := [text for text in problems if text.startswith("--") and text[2:3].isalpha()]:
        raise InputError(f"no such option: {options[0]}")
    model = Trained.open(folder, Machine(device, threads))
    task, learner = model.task, model.learner
    if model.round < model.config.rounds:
        _warn(f"the run is unfinished; this is the model of round {model.round}")
    noun = "argument" if problems else "line"
    lines = [decode(p.encode(errors="replace")).strip("\n") for p in problems] or _standard_input()
    most = MOST_FACTOR_DIGITS if model.config.target == "multiplication" else MOST_SIZE

    with blaming(model.file):
        questions = [
            _read(task, f"{noun} {number}", line, most, learner.characters)
            for number, line in enumerate(lines, start=1)
            if line.strip() or problems
        ]
        if not questions:
            _warn("standard input held no problem")
        largest = write_size(max(model.sizes, key=dimensions))
        beyond = [q for q in questions if not covered(task.size(q.problem), model.sizes)]
        _warn_of(beyond, f"beyond the trained sizes, which end at {largest}; expect errors")
        if model.config.model.codec != "addition":  # which pads short addends
            least = span(model.sizes)[0]
            below = [q for q in questions if min(dimensions(task.size(q.problem))) < least]
            _warn_of(below, f"below the trained sizes, which start at {least}")
        known = set(learner.characters)
        strange = [q for q in questions if known and set(task.write_problem(q.problem)) - known]
        _warn_of(strange, "has characters that the seed data never held; expect errors")

        learner.steady()
        answered = list(
            zip(questions, learner.predict([q.problem for q in questions]), strict=True)
        )
        for _, label in answered:
            click.echo(NO_ANSWER if label is None else task.write_answer(label))
        unread = [q for q, label in answered if label is None]
        if model.config.voters > 1:
            _warn_of(unread, f"too few voters agree, so {NO_ANSWER} stands for the answer")
        else:
            _warn_of(unread, f"the model's output is not a label, so {NO_ANSWER} stands for it")
        hits = [
            label is not None and task.correct(label, q.expected)
            for q, label in answered
            if q.expected is not None
        ]
    if hits:
        click.echo(f"correct: {sum(hits)}/{len(hits)} ({sum(hits) / len(hits):.1%})", err=True)


def _standard_input() -> list[str]:
    if sys.stdin.isatty():
        click.echo("Type a problem a line, then Ctrl-D.", err=True)
    return decode(sys.stdin.buffer.read()).rstrip("\x1a").split("\n")


def _read(task: Task, where: str, line: str, most: int, characters: str) -> Question:
    """A space or `=` among the task's own `characters` is part of the problem."""
    problem, _, answer = (line, "", "") if "=" in characters else line.partition("=")
    if " " not in characters:
        problem, answer = problem.strip(), answer.strip()
    try:
        if not problem.strip():
            raise ValueError("the problem is empty")
        x = task.read_problem(problem)
        expected = None if answer.strip() in ("", "?") else task.read_label(answer)
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
    if max(dimensions(task.size(x))) > most:
        raise InputError(f"{where}: size {write_size(task.size(x))} is past the limit of {most:,}")
    return Question(where, x, expected)


def _warn_of(questions: Sequence[Question], message: str) -> None:
    if questions:
        others = f" and {len(questions) - 1:,} more" if len(questions) > 1 else ""
        _warn(f"{questions[0].where}{others}: {message}")


def _warn(message: str) -> None:
    click.echo(f"warning: {message}", err=True)
