"""What the members of a task or rule must do on one example, in a check and before a run."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from numbers import Integral
from random import Random
from typing import Any, TypeVar

from csi_theory.core.composing import compose_one, require_parts
from csi_theory.core.contract import Formatter, Parts, Rule, Task, asks_in_turn
from csi_theory.core.sizes import part_sizes, require_size
from csi_theory.core.values import fingerprint
from csi_theory.errors import InputError

T = TypeVar("T")


def require_example(formatter: Formatter, x: Any, label: Any) -> None:
    require_types(formatter, x, label)
    require_text("label", label, formatter.write_label, formatter.read_label)
    require_text("problem", x, formatter.write_problem, formatter.read_problem)


def require_types(formatter: Formatter, x: Any, label: Any) -> None:
    """`label` is None if it is unknown."""
    require_size(formatter.size(x))
    if label is not None:
        _written("label", label, formatter.write_label)
        _written("answer", label, formatter.write_answer)
    places = formatter.positions(_written("problem", x, formatter.write_problem), 3)
    if places is not None and not (
        hasattr(places, "__len__") and all(isinstance(place, Integral) for place in places)
    ):
        raise InputError(f"positions must return a list of whole numbers, not {places!r:.60}")


def require_text(
    noun: str, value: Any, write: Callable[[Any], str], read: Callable[[str], Any], hint: str = ""
) -> None:
    written = _written(noun, value, write)
    with suppress(ValueError):
        if fingerprint(read(written)) == fingerprint(value):
            return
    raise InputError(
        f"the {noun} {value!r:.80} does not survive being written and read, so it cannot be stored;"
        f" {hint or f'define write_{noun} and read_{noun} in the task'}"
    )


def _written(noun: str, value: Any, write: Callable[[Any], str]) -> str:
    if not isinstance(written := write(value), str):
        raise InputError(f"write_{noun} must return a string, not {written!r:.60}")
    return written


def require_unchanged(method: str, call: Callable[[], T], *arguments: Any) -> T:
    """The result of `call`. A change to its arguments would corrupt the examples without a sign."""
    before = fingerprint(arguments)
    result = call()
    if fingerprint(arguments) != before:
        raise InputError(f"{method} changes its arguments; it must work on a copy")
    return result


def try_rule(
    rule: Rule, x: Any, rng: Random, answer: Callable[[Any], Any], formatter: Formatter
) -> Parts:
    """Label `x` once, naming the method that is at fault if one is, and return the parts."""
    label = None
    if asks_in_turn(rule):
        compose = partial(compose_one, rule, x, rng, answer)
        _, parts, _, label = require_unchanged("compose", compose, x)
    else:
        parts = require_parts(rule, require_unchanged("split", partial(rule.split, x, rng), x))
        labels = [answer(part) for part in parts]
        accept = partial(rule.accept, parts, labels)
        combine = partial(rule.combine_all, [parts], [labels])
        known = all(each is not None for each in labels)
        if known and require_unchanged("accept", accept, parts, labels):
            (label,) = require_unchanged("combine", combine, parts, labels)
    if label is not None:
        hint = "the rule must return the same type as solve"
        require_text("label", label, formatter.write_label, formatter.read_label, hint)
    return parts


def smallest(task: Task) -> int:
    if not isinstance(task.smallest, int):
        raise InputError(f"{type(task).__name__}.smallest must be a whole number")
    return max(task.smallest, 2)


def as_in_training(task: Task, rule: Rule, size: int) -> Rule:
    """The rule once every smaller size is trained."""
    return rule.within(part_sizes(size, smallest(task)))
