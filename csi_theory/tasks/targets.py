"""A TARGET names a task and its rules: a built-in one, `file.py` or `file.py:RuleName`."""

import difflib
import hashlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import NamedTuple, TypeVar

from csi_theory.core.contract import Rule, Task
from csi_theory.errors import InputError, RunError
from csi_theory.tasks.addition import Addition, Blocks
from csi_theory.tasks.long_runs import LongRuns, MergedRun
from csi_theory.tasks.multiplication import Adder, Multiplication, Schoolbook, exact_adder
from csi_theory.tasks.run_length import LongerRun, RunLength

BUILT_IN = ("addition", "run-length", "multiplication")
T = TypeVar("T")


class Target(NamedTuple):
    task: Task
    rules: dict[str, Rule]  # by class name
    file: Path | None = None

    def only_rule(self) -> Rule:
        if len(self.rules) > 1:
            raise InputError(
                f"{self.file} has several rules ({', '.join(self.rules)});"
                f" name one, as in {self.file}:{next(iter(self.rules))}"
            )
        return next(iter(self.rules.values()))


def built_in(
    name: str,
    parts: int = 2,
    cut: str = "middle",
    merge: bool = False,
    long_runs: bool = False,
    adder: Adder = exact_adder,
) -> Target:
    task, rule = {
        "addition": (Addition(), Blocks(parts, cut)),
        "run-length": (
            LongRuns() if long_runs else RunLength(),
            MergedRun(cut) if merge else LongerRun(parts, cut),
        ),
        "multiplication": (Multiplication(), Schoolbook(adder, parts, cut)),
    }[name]
    return Target(task, {type(rule).__name__: rule})


def parse_target(target: str) -> tuple[Path, str]:
    """The file of a target that is not built in, and the rule that it names ('' for none)."""
    file, _, rule = (target, "", "") if target.endswith(".py") else target.rpartition(":")
    if not file.endswith(".py"):
        close = difflib.get_close_matches(target, BUILT_IN, n=1)
        hint = f"did you mean {close[0]}?" if close else f"use {', '.join(BUILT_IN)} or FILE.py"
        raise InputError(f"unknown target {target!r}; {hint}")
    return Path(file).expanduser(), rule


def load_target(target: str) -> Target:
    if target in BUILT_IN:
        return built_in(target)
    file, wanted = parse_target(target)
    if not file.is_file():
        raise InputError(f"{file}: no such file")
    with blaming(file):
        module = _execute(file)
        tasks, rules = _classes(module, Task, "solve"), _classes(module, Rule, "split")
        # Of a task and its subclass, the subclass is meant.
        tasks = [t for t in tasks if not any(o is not t and issubclass(o, t) for o in tasks)]
        if len(tasks) != 1:
            found = ", ".join(task.__name__ for task in tasks) or "none"
            raise InputError(f"{file} must hold one Task with sample and solve; found {found}")
        names = ", ".join(rule.__name__ for rule in rules) or "none"
        rules = [rule for rule in rules if wanted in ("", rule.__name__)]
        if not rules:
            raise InputError(f"{file} has no Rule {wanted or 'with split'}; found {names}")
        return Target(_make(tasks[0], file), {r.__name__: _make(r, file) for r in rules}, file)


@contextmanager
def blaming(file: Path | None) -> Iterator[None]:
    """Report an exception from the user's `file` in one line, with its line number."""
    try:
        yield
    except (InputError, RunError):
        raise
    except NotImplementedError as error:
        if file is None:
            raise
        raise InputError(f"{locate(error, file) or file}: {error}") from error
    except (Exception, SystemExit) as error:
        where = locate(error, file) if file else None
        if where is None:
            raise
        reason = error.msg if isinstance(error, SyntaxError) else error
        raise InputError(f"{where}: {type(error).__name__}: {reason}") from error


def locate(error: BaseException, file: Path) -> str | None:
    """`file:line` of the innermost place in `file` that `error` passed through."""
    places = [(f.filename, f.lineno) for f in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        places.append((error.filename or str(file.resolve()), error.lineno or 1))
    lines = [line for name, line in places if name == str(file.resolve())]
    return f"{file}:{lines[-1]}" if lines else None


def _execute(file: Path) -> ModuleType:
    path = file.resolve()
    # A name of its own, so that a file called random.py or neural.py shadows nothing.
    module = ModuleType("csi_target_" + hashlib.sha256(bytes(path)).hexdigest()[:12])
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    source = path.read_bytes()
    if b"\0" in source:
        raise InputError(f"{file} is not Python source in UTF-8")
    exec(compile(source, str(path), "exec", dont_inherit=True), module.__dict__)
    return module


def _classes(module: ModuleType, base: type[T], method: str) -> list[type[T]]:
    """The public subclasses of `base` that the module defines, or else those that it imports."""
    found = dict.fromkeys(
        value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, base) and not name.startswith("_")
        if getattr(value, method) is not getattr(base, method)
    )
    return [cls for cls in found if cls.__module__ == module.__name__] or list(found)


def _make(cls: type[T], file: Path) -> T:
    try:
        return cls()
    except TypeError as error:
        if locate(error, file):
            raise
        raise InputError(f"{file}: {cls.__name__}() must work without arguments") from error
