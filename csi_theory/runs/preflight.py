"""Faults in a task or rule that would spoil a run, found before any training.

`csi check` is the thorough test; this tries a few problems, at the run's own sizes.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import Any

from csi_theory.checks.properties import contents
from csi_theory.core.contract import Rule, Task
from csi_theory.core.sizes import span, write_size
from csi_theory.core.strategies import offers_several_cuts
from csi_theory.errors import InputError
from csi_theory.runs.config import Config
from csi_theory.runs.schedule import Schedule
from csi_theory.tasks.targets import Target, blaming

TRIALS = 20


def preflight(loaded: Target, config: Config) -> list[str]:
    """Raise on a fault; return warnings."""
    with blaming(loaded.file):
        cautions = _try(config, loaded.task, loaded.only_rule())
    return [*cautions, *_uncopied_imports(loaded.file)] if loaded.file else cautions


def _try(config: Config, task: Task, rule: Rule) -> list[str]:
    schedule, rng = Schedule.of(config, task), Random(0)
    for size in schedule.seed:
        for x in (task.sample(size, rng) for _ in range(TRIALS)):
            if task.size(x) != size:
                raise InputError(
                    f"sample({write_size(size)}) gave {x!r}, whose size is {task.size(x)};"
                    " define size(self, x) in the task"
                )
            _check_text("label", _call(task.solve, x), task.write_label, task.read_label)
            _check_text("problem", x, task.write_problem, task.read_problem)
    if config.strategy == "agreement":
        for number, sizes in enumerate(schedule.rounds):
            problems = [task.sample(size, rng) for size in sizes for _ in range(3)]
            if not offers_several_cuts(rule.within(span(schedule.trained(number))), problems, rng):
                raise InputError(
                    f"agreement compares different cuts, but at size {write_size(sizes[0])}"
                    f" {type(rule).__name__} always cuts a problem the same way; {_remedy(config)}"
                )
    if config.strategy == "direct" or not schedule.rounds:
        return []
    seen = span(schedule.seed)
    problems = [task.sample(min(schedule.rounds[0]), rng) for _ in range(TRIALS)]
    parts = [part for x in problems for part in _compose(task, rule.within(seen), x, rng)]
    least = span(map(task.size, parts))[0]
    if least < seen[0] and config.model.codec != "addition":  # which pads short addends
        return [f"round 1 has parts of size {least}, below the seed sizes; expect wrong labels"]
    return []


def _remedy(config: Config) -> str:
    if config.source_hash:
        return "its split must choose the cut with rng"
    return "widen seed_sizes" if config.rule.cut == "random" else "set rule.cut = random"


def _uncopied_imports(file: Path) -> Iterator[str]:
    """A warning for each module that `file` took from its own folder."""
    for name, module in list(sys.modules.items()):
        if name != "__main__" and getattr(module, "__file__", None) == str(
            file.resolve().with_name(f"{name}.py")
        ):
            yield (
                f"{name}.py is not copied into the run directory: keep it unchanged, and put its"
                " folder on PYTHONPATH for csi predict"
            )


def _compose(task: Task, rule: Rule, x: Any, rng: Random) -> Sequence[Any]:
    """Label `x` once from true parts, and return the parts."""
    parts = _call(rule.split, x, rng=rng)
    if not isinstance(parts, Sequence) or not parts:
        raise InputError(f"split must return a tuple or list of parts, not {parts!r}")
    labels = [task.solve(part) for part in parts]
    if _call(rule.accept, parts, labels):
        (label,) = _call(rule.combine_all, [parts], [labels])
        if label is not None:
            hint = "combine must return the same type as solve"
            _check_text("label", label, task.write_label, task.read_label, hint)
    return parts


def _call(method: Callable[..., Any], *arguments: Any, rng: Random | None = None) -> Any:
    """A method that changed its arguments would corrupt the examples without a sign."""
    before = contents(arguments)
    result = method(*arguments, rng) if rng else method(*arguments)
    if contents(arguments) != before:
        name = method.__name__.removesuffix("_all")
        raise InputError(f"{name} changes its arguments; it must work on a copy")
    return result


def _check_text(
    noun: str, value: Any, write: Callable[[Any], str], read: Callable[[str], Any], hint: str = ""
) -> None:
    if value is None:
        raise InputError(f"the task gave None as a {noun}; is a return missing?")
    with suppress(ValueError):
        if contents(read(write(value))) == contents(value):
            return
    raise InputError(
        f"the {noun} {value!r} does not survive being written and read, so it cannot be stored;"
        f" {hint or f'define write_{noun} and read_{noun} in the task'}"
    )
