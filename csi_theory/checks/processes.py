"""Repeat a few trials in fresh processes, where sets of strings come in another order."""

import io
import os
import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from importlib import util
from types import ModuleType
from typing import Any

import cloudpickle
from joblib.externals import loky  # type: ignore[import-untyped]

from csi_theory.checks.trial import SampledTrial
from csi_theory.core.contract import Rule, Task
from csi_theory.core.streams import stream
from csi_theory.core.values import fingerprint

TRIALS = 20  # at each size
SECONDS = 120
INSIDE = "CSI_CHECK_REPEAT"  # set in the fresh process, which must start none of its own

Transcript = list[tuple[int, dict[str, str]]]  # each trial's size, and its steps as text


def difference(
    task: Task, rule: Rule, sizes: Sequence[int], count: int
) -> tuple[str, int, dict[str, str]] | None:
    """The first step that one of `count` other processes takes differently, its size and values."""
    classes = [cls for each in (task, rule) for cls in reversed(type(each).__mro__)]
    names = [c.__module__ for c in classes if c.__module__ not in sys.stdlib_module_names]
    if INSIDE in os.environ or all(name.startswith("csi_theory.") for name in names):
        return None
    # A script or a notebook must not run again; its classes travel by value.
    files = {n: getattr(sys.modules.get(n), "__file__", None) for n in names if n != "__main__"}
    pickled = cloudpickle.dumps([_fresh(task), _fresh(rule)])
    here = _transcript(task, rule, sizes)
    for hash_seed in range(101, 101 + count):
        env = {"PYTHONHASHSEED": str(hash_seed), "PYTHONSAFEPATH": "1", INSIDE: "1"}
        process = loky.ProcessPoolExecutor(1, env=env)
        job = process.submit(_repeat, files, pickled, sizes)
        try:
            there = job.result(SECONDS)
        finally:
            process.shutdown(kill_workers=not job.done())
        for (size, ours), (_, theirs) in zip(here, there, strict=True):
            for step in ours:
                if ours[step] != theirs[step]:
                    values = {"here": ours[step], "in another process": theirs[step]}
                    return step, size, {"problem": ours["sample"]} | values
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
        rng = stream(0, "processes", size)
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


def _repeat(files: dict[str, str | None], pickled: bytes, sizes: Sequence[int]) -> Transcript:
    """Runs the user's modules again, since their top level may also put a set in order."""
    sys.set_int_max_str_digits(0)
    sys.dont_write_bytecode = True
    with redirect_stdout(io.StringIO()):
        for name, file in files.items():
            with suppress(ImportError):
                __import__(name)
            # A target, and a test module under pytest, have names that `import` cannot find.
            if name not in sys.modules and (spec := util.spec_from_file_location(name, file)):
                assert spec.loader
                sys.modules[name] = util.module_from_spec(spec)
                package = name.partition(".")[0]
                sys.modules.setdefault(package, ModuleType(package))
                spec.loader.exec_module(sys.modules[name])
        task, rule = (x() if isinstance(x, type) else x for x in cloudpickle.loads(pickled))
        return _transcript(task, rule, sizes)
