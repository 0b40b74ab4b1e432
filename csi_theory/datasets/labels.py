"""Compare labels: by their answers for a score, and whole for a rule."""

import math
import re
from collections.abc import Mapping
from typing import Any

from csi_theory.core.contract import Task, defines
from csi_theory.core.values import same
from csi_theory.text import normalise

WHOLE_FLOAT = re.compile(r"-?\d+\.0")


class Answer(str):
    """A test label that is only the text of `write_answer`. The task's methods cannot take it."""


def read_test_label(task: Task, text: str, example: Any = None) -> Any:
    """A whole label, or else an `Answer`.

    If the task can read the answer of the label `example`, unreadable text is a mistake.
    """
    if not defines(task, "write_answer") or _is_label(task, text):
        return task.read_label(text)
    reads_answers = example is not None and _is_label(task, task.write_answer(example))
    return task.read_label(text) if reads_answers else Answer(text)


def _is_label(task: Task, text: str) -> bool:
    try:
        label = task.read_label(text)
        task.write_answer(label)
        task.correct(label, label)
    except (ValueError, LookupError, TypeError, AttributeError):
        return False
    return True


def matches(task: Task, prediction: Any, label: Any) -> bool:
    """Whether a prediction, or None, is right by a test label, which may be only an answer."""
    if prediction is None:
        return False
    if defines(task, "write_answer"):
        answer = task.write_answer(prediction)
        # Where labels are plain strings, a bare answer may have passed for a whole label.
        if isinstance(label, str) and _same_text(" ".join(answer.split()), " ".join(label.split())):
            return True
        if isinstance(label, Answer):
            return False
        if not defines(task, "correct"):
            return _same_text(answer, task.write_answer(label))
    if isinstance(prediction, str) and isinstance(label, str) and not defines(task, "correct"):
        return _same_text(prediction, label)
    return bool(task.correct(prediction, label))


def is_right(task: Task, answer: Any, label: Any) -> bool:
    """As `matches`, for the answer of any model: it may be text that is no label at all."""
    is_text = isinstance(label, str) or defines(task, "write_answer")
    if isinstance(answer, int | float) and is_text and not isinstance(label, int | float):
        answer = str(answer)
    if not isinstance(answer, str):
        return matches(task, answer, label)
    if _same_text(answer, task.write_answer(label)):
        return True
    if isinstance(label, str) and not defines(task, "read_label"):
        return _is_label(task, answer) and matches(task, answer, label)
    return _is_label(task, answer.strip()) and matches(task, task.read_label(answer.strip()), label)


def is_unreadable(task: Task, answer: Any, label: Any) -> bool:
    """Whether a wrong `answer` is text that spells no label of the kind of the true one."""
    if not isinstance(answer, str) or isinstance(label, str):
        return False
    return _is_label(task, task.write_answer(label)) and not _is_label(task, answer.strip())


def _same_text(answer: str, truth: str) -> bool:
    """Up to spelling. White space at an edge counts only where the true text has some."""
    if answer == truth:
        return True
    if truth == truth.strip():
        answer = answer.strip()
    return _one_spelling(answer) == _one_spelling(truth)


def _one_spelling(text: str) -> str:
    """Other zeros may have a meaning, as in the version 1.10.

    >>> [_one_spelling(text) for text in ("18.0", "2.50", "100", "007")]
    ['18', '2.50', '100', '007']
    """
    return text.removesuffix(".0") if WHOLE_FLOAT.fullmatch(text) else normalise(text)


def same_label(task: Task, label: Any, truth: Any) -> bool:
    """Whether the whole label is the true one, also in the parts that `correct` ignores."""
    if isinstance(label, str) and isinstance(truth, str) and label != truth:
        return _one_spelling(label) == _one_spelling(truth)
    return _same_up_to_rounding(label, truth) and bool(task.correct(label, truth))


def agrees(task: Task, label: Any, truth: Any) -> bool:
    """On the whole label, unless `truth` is only an answer."""
    if isinstance(truth, Answer):
        return matches(task, label, truth)
    if defines(task, "write_answer") and task.write_label(truth) == task.write_answer(label):
        return True
    return same_label(task, label, truth)


def _same_up_to_rounding(a: Any, b: Any) -> bool:
    if same(a, b):
        return True
    a, b = (value.tolist() if hasattr(value, "tolist") else value for value in (a, b))
    if {type(a), type(b)} in ({float}, {float, int}):
        return math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-9)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_same_up_to_rounding, a, b))
    a, b = (getattr(value, "__dict__", value) for value in (a, b))
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return a.keys() == b.keys() and all(_same_up_to_rounding(a[key], b[key]) for key in a)
    return False
