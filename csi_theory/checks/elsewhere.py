"""Repeat a few trials in fresh processes, where sets of strings come in another order."""

import json
import os
import pickle
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from importlib import import_module, util
from types import ModuleType
from typing import Any, NamedTuple

from csi_theory.checks.trial import Sampled
from csi_theory.core.contract import Rule, Task
from csi_theory.core.streams import stream
from csi_theory.core.values import fingerprint

TRIALS = 20  # at each size
SECONDS = 120
INSIDE = "CSI_CHECK_REPEAT"  # set in the fresh process, which must start none of its own

Results = list[tuple[int, dict[str, str]]]  # each trial's size, and its steps as text


class Difference(NamedTuple):
    reason: str
    size: int
    shown: dict[str, str]


class CannotRepeat(Exception):
    """The task and rule did not load in a fresh process."""


def difference(task: Task, rule: Rule, sizes: Sequence[int], count: int) -> Difference | None:
    """The first step that one of `count` other processes takes differently."""
    classes = [cls for each in (task, rule) for cls in reversed(type(each).__mro__)]
    names = [c.__module__ for c in classes if c.__module__ not in sys.stdlib_module_names]
    if INSIDE in os.environ or all(name.startswith("csi_theory.") for name in names):
        return None
    # A script or a notebook must not run again; its classes travel by value.
    files = {n: getattr(sys.modules.get(n), "__file__", None) for n in names if n != "__main__"}
    try:
        import cloudpickle

        here = _results(task, rule, sizes)
        message = pickle.dumps((files, sizes, cloudpickle.dumps([_fresh(task), _fresh(rule)])))
        others = [_run(message, hash_seed=101 + i) for i in range(count)]
    except Exception as error:
        raise CannotRepeat from error
    for i, (size, ours) in enumerate(here):
        for name, text in ours.items():
            if theirs := [found for other in others if (found := other[i][1][name]) != text]:
                return Difference(
                    f"{name} differs in another process; the usual cause is the order of a set or"
                    " a string's hash, which change with PYTHONHASHSEED, so use sorted(...)",
                    size,
                    {"problem": ours["sample"], "here": text, "in another process": theirs[0]},
                )
    return None


def _fresh(instance: Any) -> Any:
    """Its class, if that makes its equal: `__init__` may be what puts a set in order."""
    with suppress(Exception):
        state = {key: value for key, value in vars(instance).items() if key != "_specimen"}
        if fingerprint(vars(type(instance)())) == fingerprint(state):
            return type(instance)
    return instance


def _results(task: Task, rule: Rule, sizes: Sequence[int]) -> Results:
    def write(label: Any) -> str:
        return "None" if label is None else task.write_label(label)

    results = []
    for size in sizes:
        rng = stream(0, "elsewhere", size)
        for trial in (Sampled(task, rule, size, rng) for _ in range(TRIALS)):
            steps = {
                "sample": task.write_problem(trial.problem),
                "the label from solve": write(trial.truth),
                "the rule's cut": [task.write_problem(part) for part in trial.parts],
                "the rule's label": write(trial.composition.label),
            }
            results.append((size, {k: re.sub(r" at 0x\w+", "", repr(v)) for k, v in steps.items()}))
    return results


def _run(message: bytes, hash_seed: int) -> Results:
    paths = os.pathsep.join(str(path) or "." for path in sys.path)
    environment = os.environ | {"PYTHONHASHSEED": str(hash_seed), "PYTHONPATH": paths, INSIDE: "1"}
    command = [sys.executable, "-B", "-P", "-m", __name__]
    done = subprocess.run(
        command, input=message, env=environment, capture_output=True, timeout=SECONDS, check=True
    )
    results: Results = json.loads(done.stdout.splitlines()[-1])
    return results


def _load(name: str, file: str) -> None:
    """A target, and a test module under pytest, have names that `import` cannot find."""
    with suppress(ImportError):
        import_module(name)
    if name not in sys.modules and (spec := util.spec_from_file_location(name, file)):
        assert spec.loader
        sys.modules[name] = util.module_from_spec(spec)
        sys.modules.setdefault(top := name.partition(".")[0], ModuleType(top))
        spec.loader.exec_module(sys.modules[name])


def _main() -> None:
    sys.set_int_max_str_digits(0)
    files, sizes, pickled = pickle.load(sys.stdin.buffer)
    with redirect_stdout(sys.stderr):
        for name, file in files.items():
            if file:
                _load(name, file)
        task, rule = (each() if isinstance(each, type) else each for each in pickle.loads(pickled))
        results = _results(task, rule, sizes)
    print(f"\n{json.dumps(results)}")


if __name__ == "__main__":
    _main()
