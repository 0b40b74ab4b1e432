"""A run's answers to a user's problems, and their score."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

from csi_theory.core.contract import Task
from csi_theory.core.sizes import covered, dimensions, span, write_size
from csi_theory.datasets.labels import matches, read_test_label
from csi_theory.datasets.readers import (
    TextRow,
    is_text_file,
    read_format,
    read_rows,
    require_plain_lines,
)
from csi_theory.errors import InputError
from csi_theory.log import logger
from csi_theory.result import Result
from csi_theory.runs.open import StoredRun
from csi_theory.text import normalise

NO_ANSWER = "?"


class Prediction(NamedTuple):
    problem: str
    prediction: str | None  # None if the model gave no answer
    label: str | None  # None if it is unknown
    correct: bool | None


@dataclass(frozen=True, repr=False)
class Predictions(Result):
    """One for each problem, in order. `correct` and `total` count those that have labels."""

    predictions: Sequence[Prediction]

    @property
    def correct(self) -> int:
        return sum(bool(each.correct) for each in self.predictions)

    @property
    def total(self) -> int:
        return sum(each.correct is not None for each in self.predictions)

    def __str__(self) -> str:
        return "\n".join(_one_line(each.prediction) for each in self.predictions)

    def to_dict(self) -> dict[str, Any]:
        return {"correct": self.correct, "total": self.total, "predictions": self.rows()}

    def rows(self) -> list[dict[str, Any]]:
        return [each._asdict() for each in self.predictions]

    def headline(self) -> str:
        if not self.total:
            return "no problem has a label"
        return f"correct: {self.correct}/{self.total} ({self.correct / self.total:.1%})"


def _one_line(answer: str | None) -> str:
    if answer is None:
        return NO_ANSWER
    return "".join(c if c.splitlines() == [c] else ascii(c)[1:-1] for c in answer)


class Question(NamedTuple):
    where: str
    row: TextRow
    problem: Any
    label: Any  # None if it is unknown


def predict(
    run: StoredRun,
    problems: Iterable[Any] = (),
    *,
    file: str | Path | None = None,
    columns: str | Sequence[str] | None = None,
    encoding: str | None = None,
    compose: bool = False,
) -> Predictions:
    """Answer problems with a run's model, and score those that come with a label.

    Args:
        run: an open run.
        problems: the problems or their text. Text may end in its answer, as in "12+34=46".
        file: a data file to read in place of `problems`.
        columns: the file's problem and label columns, as in "question,answer".
        encoding: the file's encoding, if it is not UTF-8.
        compose: split each problem down to the trained sizes, and combine the answers.

    Returns:
        Each problem with its prediction, its label and whether they match.

    Raises:
        InputError: a problem, a label or the file cannot be read.
    """
    if not isinstance(run, StoredRun):
        raise InputError(f"predict takes an open run, as in predict(open_run({str(run)!r:.60}), …)")
    if isinstance(problems, str):
        raise InputError(f"predict takes a list of problems, as in [{problems!r:.40}]")
    texts = [x if isinstance(x, str) else run.formatter.write_problem(x) for x in problems]
    if file and texts:
        raise InputError("give either problems or --file, not both")
    if not file:
        if columns:
            raise InputError("--columns needs --file")
        rows = [TextRow(number, text, None) for number, text in enumerate(texts, start=1)]
        return _answer(run, _read_all(run, "argument", _split_answers(run, rows)), compose)
    file = Path(file).expanduser()
    verbatim = is_text_file(file) and _keeps_spaces(run)
    rows = read_rows(file, read_format(columns, encoding), verbatim=verbatim)
    has_labels = any(row.label is not None for row in rows)
    if is_text_file(file) and not has_labels:
        return predict_lines(run, str(file), rows, compose)
    if columns and not has_labels:
        logger.warning(f"{file} has no label in the columns that you named, so nothing is scored")
    questions = _read_all(run, f"{file}: line", rows)
    if has_labels:
        _warn_of([each for each in questions if each.label is None], "no label, so not scored")
    return _answer(run, questions, compose)


def predict_lines(
    run: StoredRun, name: str, lines: Sequence[TextRow], compose: bool
) -> Predictions:
    """As `predict`, for the plain lines of the stream or file that is called `name`."""
    questions = _read_all(run, f"{name}: line", _split_answers(run, lines))
    written = [run.formatter.write_problem(each.problem) for each in questions]
    require_plain_lines(name, written, (x for x, _ in _seed(run)))
    return _answer(run, questions, compose)


def _seed(run: StoredRun) -> Sequence[tuple[str, str]]:
    return run.directory.written_examples(0)


def _seed_holds(run: StoredRun, character: str) -> bool:
    return any(character in x or character in label for x, label in _seed(run))


def _keeps_spaces(run: StoredRun) -> bool:
    """A sampled problem may begin or end with a space; one from a data file never does."""
    return "data" not in run.record.hashes and _seed_holds(run, " ")


def _split_answers(run: StoredRun, lines: Sequence[TextRow]) -> list[TextRow]:
    """Take the answer off each line. A space or `=` that the task's own text holds is kept."""
    keeps_equals, keeps_spaces = _seed_holds(run, "="), _keeps_spaces(run)
    rows = []
    for line in lines:
        problem, answer = line.problem, ""
        if not keeps_equals:
            problem, _, answer = problem.partition("=")
        if not keeps_spaces:
            problem, answer = problem.strip(), answer.strip()
        rows.append(TextRow(line.line, problem, None if answer.strip() in ("", "?") else answer))
    return rows


def _read_all(run: StoredRun, noun: str, rows: Sequence[TextRow]) -> list[Question]:
    task, most = cast(Task, run.formatter), run.dataset.target.spec.largest
    example = task.read_label(_seed(run)[0][1])
    questions = []
    for line, problem_text, label_text in rows:
        row = TextRow(line, normalise(problem_text), label_text and normalise(label_text))
        where = f"{noun} {row.line}"
        if not row.problem.strip():
            raise InputError(f"{where}: the problem is empty")
        try:
            x = task.read_problem(row.problem)
            label = None if row.label is None else read_test_label(task, row.label, example)
        except ValueError as error:
            raise InputError(f"{where}: {error}") from None
        size = task.size(x)
        if max(dimensions(size)) > most:
            raise InputError(f"{where}: size {write_size(size)} is past the limit of {most:,}")
        questions.append(Question(where, row, x, label))
    return questions


def _answer(run: StoredRun, questions: Sequence[Question], compose: bool) -> Predictions:
    _warn_of_unfamiliar(run, questions, compose)
    task = run.dataset.task
    answers = run.predict([each.problem for each in questions], compose)
    predictions, unanswered = [], []
    for each, answer in zip(questions, answers, strict=True):
        text = None if answer is None else run.formatter.write_answer(answer)
        correct = None if each.label is None else matches(task, answer, each.label)
        predictions.append(Prediction(each.row.problem, text, each.row.label, correct))
        if answer is None:
            unanswered.append(each)
    cause = "the rule composed no answer" if compose else run.model.no_answer
    _warn_of(unanswered, f"{cause}, so {NO_ANSWER} stands for the answer")
    result = Predictions(predictions)
    if result.total:
        logger.info(result.headline())
    return result


def _warn_of_unfamiliar(run: StoredRun, questions: Sequence[Question], compose: bool) -> None:
    formatter, sizes = run.formatter, run.trained_sizes()
    if not questions:
        logger.warning("no problem was given")
    largest, least = write_size(max(sizes, key=dimensions)), span(sizes)[0]
    if not compose:
        beyond = [each for each in questions if not covered(formatter.size(each.problem), sizes)]
        _warn_of(beyond, f"beyond the trained sizes, which end at {largest}; expect errors")
    if not run.factory.pads(run.config):
        below = [
            each for each in questions if min(dimensions(formatter.size(each.problem))) < least
        ]
        _warn_of(below, f"below the trained sizes, which start at {least}")
    unseen = [(each, run.model.unseen(formatter.write_problem(each.problem))) for each in questions]
    if kind := max((kind for _, kind in unseen), default=""):
        strange = [each for each, found in unseen if found]
        _warn_of(strange, f"has {kind} that the seed data never held; expect errors")


def _warn_of(questions: Sequence[Question], message: str) -> None:
    if questions:
        others = f" and {len(questions) - 1:,} more" if len(questions) > 1 else ""
        logger.warning(f"{questions[0].where}{others}: {message}")
