"""A task, rule or learner that is given as a Python object, as in a notebook."""

import hashlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from csi_theory.config.keys import Config
from csi_theory.config.schema import settings_of
from csi_theory.core.contract import Rule, Task, require_rule, require_task
from csi_theory.core.values import fingerprint, write_value
from csi_theory.errors import InputError
from csi_theory.targets.load import Target, load_targets
from csi_theory.tasks import BUILT_IN


def find_targets(task: Task | str | Path | None, rule: Rule | None) -> list[Target]:
    """What the first two arguments of a public function name: a task and a rule, or a TARGET."""
    if isinstance(task, str | Path):
        if rule is not None:
            raise InputError("a TARGET names its own rule, as in file.py:Rule; leave out rule")
        return load_targets(str(task))
    require_task(Task() if task is None else task, ())
    require_rule(rule)
    assert rule is not None
    return [target_of(task, rule)]


def target_of(task: Task | None, rule: Rule) -> Target:
    """A built-in target if the objects are its own, so that they get its presets."""
    cut = {f"rule.{key}": vars(rule)[key] for key in ("parts", "cut") if key in vars(rule)}
    for spec in BUILT_IN.values():
        for variant in spec.variants.values():
            with suppress(InputError):
                if fingerprint(Target(spec, variant).pair(cut)) == fingerprint((task, rule)):
                    usual = settings_of(Config())
                    own = cut | dict(variant)
                    return Target(spec, {k: v for k, v in own.items() if v != usual[k]})
    name = f"{type(task or Task()).__name__}:{type(rule).__name__}"
    code = repr([*_code(task), *_code(rule)]).encode()
    return Target.of(name, task, rule, digest=hashlib.sha256(code).hexdigest())


def _code(instance: object) -> Iterator[Any]:
    """What tells an edited class from the one that began a run. A pickle differs every time."""
    for cls in _own_classes(instance):
        for name, value in vars(cls).items():
            if inspect.isfunction(value):
                try:
                    yield inspect.getsource(value)
                except OSError:  # typed at a prompt
                    code = value.__code__
                    yield code.co_code, code.co_names, [_plain(c) for c in code.co_consts]
            elif name[0] != "_":
                yield name, _plain(value)
    attributes = getattr(instance, "__dict__", {})
    yield [(name, _plain(value)) for name, value in attributes.items() if name[0] != "_"]


def _plain(value: Any) -> str:
    """Containers other than tuples are left out, since they may be caches."""
    return write_value(value) if isinstance(value, str | int | float | tuple) else ""


def _own_classes(instance: object) -> list[type]:
    """Its classes, less those of installed libraries."""
    classes = instance.__mro__ if isinstance(instance, type) else type(instance).__mro__
    return [cls for cls in classes if not _is_installed(cls.__module__)]


def _is_installed(module: str) -> bool:
    if module == "__main__":  # under `python -m tool`, its file is the tool's
        return False
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    top = module.partition(".")[0]
    return top in (*sys.stdlib_module_names, "csi_theory") or "site-packages" in Path(file).parts


def pickled(*objects: object) -> bytes:
    """With the code of the user's classes, so that they load in any other process."""
    import cloudpickle  # which `csi run` does without

    names = {cls.__module__ for each in objects for cls in _own_classes(each)}
    modules = [sys.modules[name] for name in names if name in sys.modules]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(objects))
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
