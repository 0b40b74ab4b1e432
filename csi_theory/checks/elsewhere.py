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
from typing import Any

import cloudpickle

from csi_theory.checks.trial import SampledTrial
from csi_theory.core.contract import Rule, Task
from csi_theory.core.streams import stream
from csi_theory.core.values import fingerprint

TRIALS = 20  # at each size
SECONDS = 120
INSIDE = "CSI_CHECK_REPEAT"  # set in the fresh process, which must start none of its own

Transcript = list[tuple[int, dict[str, str]]]  # each trial's size, and its steps as text


class CannotRepeat(Exception):
    """The task and rule did not load in a fresh process."""


def difference(
    task: Task, rule: Rule, sizes: Sequence[int], count: int
) -> tuple[str, int, dict[str, str]] | None:
    """The first step that one of `count` other processes takes differently, its size and story."""
    classes = [cls for each in (task, rule) for cls in reversed(type(each).__mro__)]
    names = [c.__module__ for c in classes if c.__module__ not in sys.stdlib_module_names]
    if INSIDE in os.environ or all(name.startswith("csi_theory.") for name in names):
        return None
    # A script or a notebook must not run again; its classes travel by value.
    files = {n: getattr(sys.modules.get(n), "__file__", None) for n in names if n != "__main__"}
    try:
        here = _transcript(task, rule, sizes)
        message = pickle.dumps((files, sizes, cloudpickle.dumps([_fresh(task), _fresh(rule)])))
        others = [_run(message, hash_seed=101 + i) for i in range(count)]
    except Exception as error:
        raise CannotRepeat from error
    for other in others:
        for (size, ours), (_, theirs) in zip(here, other, strict=True):
            for step in ours:
                if ours[step] != theirs[step]:
                    story = {"problem": ours["sample"], "here": ours[step]}
                    return step, size, story | {"in another process": theirs[step]}
    return None


def _fresh(instance: Any) -> Any:
    """Its class, if that makes its equal: `__init__` may be what puts a set in order."""
    with suppress(Exception):
        state = {key: value for key, value in vars(instance).items() if key != "_type_example"}
        if fingerprint(vars(type(instance)())) == fingerprint(state):
            return type(instance)
    return instance


def _transcript(task: Task, rule: Rule, sizes: Sequence[int]) -> Transcript:
    def write(label: Any) -> str:
        return "None" if label is None else task.write_label(label)

    transcript = []
    for size in sizes:
        rng = stream(0, "elsewhere", size)
        for _ in range(TRIALS):
            trial = SampledTrial(task, rule, size, rng)
            steps = {
                "sample": task.write_problem(trial.problem),
                "the label from solve": write(trial.truth),
                "the rule's cut": [task.write_problem(part) for part in trial.composition.parts],
                "the rule's label": write(trial.composition.label),
            }
            texts = {name: re.sub(r" at 0x\w+", "", repr(step)) for name, step in steps.items()}
            transcript.append((size, texts))
    return transcript


def _run(message: bytes, hash_seed: int) -> Transcript:
    paths = os.pathsep.join(str(path) or "." for path in sys.path)
    environment = os.environ | {"PYTHONHASHSEED": str(hash_seed), "PYTHONPATH": paths, INSIDE: "1"}
    command = [sys.executable, "-B", "-P", "-m", __name__]
    done = subprocess.run(
        command, input=message, env=environment, capture_output=True, timeout=SECONDS, check=True
    )
    transcript: Transcript = json.loads(done.stdout.splitlines()[-1])
    return transcript


def _load(name: str, file: str) -> None:
    """A target, and a test module under pytest, have names that `import` cannot find."""
    with suppress(ImportError):
        import_module(name)
    if name not in sys.modules and (spec := util.spec_from_file_location(name, file)):
        assert spec.loader
        sys.modules[name] = util.module_from_spec(spec)
        package = name.partition(".")[0]
        sys.modules.setdefault(package, ModuleType(package))
        spec.loader.exec_module(sys.modules[name])


def _main() -> None:
    sys.set_int_max_str_digits(0)
    files, sizes, pickled = pickle.load(sys.stdin.buffer)
    with redirect_stdout(sys.stderr):
        for name, file in files.items():
            if file:
                _load(name, file)
        task, rule = (each() if isinstance(each, type) else each for each in pickle.loads(pickled))
        transcript = _transcript(task, rule, sizes)
    print(f"\n{json.dumps(transcript)}")


if __name__ == "__main__":
    _main()
