"""Compare labels: by their answers for a score, and whole for a rule."""

import math
from collections.abc import Mapping
from typing import Any

from csi_theory.core.contract import Task, defines
from csi_theory.core.values import same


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
    if not defines(task, "write_answer"):
        return bool(task.correct(prediction, label))
    answer = task.write_answer(prediction)
    # Where labels are plain strings, a bare answer may have passed for a whole label.
    if isinstance(label, str) and answer.split() == label.split():
        return True
    if isinstance(label, Answer):
        return False
    if defines(task, "correct"):
        return bool(task.correct(prediction, label))
    return answer == task.write_answer(label)


def same_label(task: Task, label: Any, truth: Any) -> bool:
    """Whether the whole label is the true one, also in the parts that `correct` ignores."""
    return _same_up_to_rounding(label, truth) and bool(task.correct(label, truth))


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
