"""A TARGET names a task and a rule: `addition`, `addition:Carry`, `file.py` or `file.py:Rule`."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, TypeVar

from csi_theory.config.keys import Config
from csi_theory.config.presets import preset
from csi_theory.config.schema import build, settings_of
from csi_theory.config.settings import HELPER, Settings, build_config, under
from csi_theory.core.composing import Oracle
from csi_theory.core.contract import Rule, Task
from csi_theory.errors import InputError
from csi_theory.targets.source import execute, make, needed_files
from csi_theory.tasks import BUILT_IN
from csi_theory.tasks.spec import Predict, Spec

T = TypeVar("T")


class Words(Task[str, str]):
    """The task of a file that defines none, where a token is a word. Otherwise it is `Task`."""

    def size(self, x: str) -> int:
        return len(x.split())

    def read_problem(self, text: str) -> str:
        return " ".join(text.split())

    read_label = read_problem


@dataclass(frozen=True)
class Target:
    spec: Spec
    settings: Mapping[str, Any] = field(default_factory=dict)  # what NAME:RULE stands for
    file: Path | None = None
    needed_files: Mapping[str, bytes] = field(default_factory=dict)  # from the file's folder
    objects: tuple[Task | None, Rule] | None = None  # of a user's task and rule that are in no file

    @classmethod
    def of(cls, name: str, task: Task | None, rule: Rule, **rest: Any) -> "Target":
        def make_task(config: Config) -> Task:
            plain = Words() if config.data.words else Task()
            return plain if task is None else task

        return cls(Spec(name, make_task, lambda config, helper: rule), **rest)

    def config(self, settings: Mapping[str, Any], defaults: Mapping[str, Any] = {}) -> Config:
        """`settings` over `defaults`, over the preset that they name."""
        spec, settings = self.spec, {**settings, **self.settings}
        for key in settings.keys() - spec.keys:
            if owners := [name for name, other in BUILT_IN.items() if key in other.keys]:
                raise InputError(f"{key} applies only to {', '.join(owners)}")
        asked = build(spec.config, settings)
        base = preset(asked.preset, spec.name) | dict(spec.defaults(asked)) | dict(defaults)
        return build_config(base, {"target": spec.name} | settings, spec.config)

    def helper_settings(self, config: Config) -> Settings:
        """Of the run that trains the rule's helper model."""
        assert self.spec.helper
        in_preset = under(HELPER, preset(config.preset, self.spec.name))
        settings = {"preset": config.preset, "seed": config.seed, **in_preset}
        return settings | dict(self.spec.helper.settings(config))

    def exact_helper(self) -> Predict:
        """The solver in place of the helper model: for checks, certificates and the ablation."""
        if self.spec.helper is None:
            return no_helper
        spec = self.spec.helper.spec
        return Oracle(spec.task(spec.config()).solve).predict

    def rules(self, config: Config, helper: Predict) -> list[Rule]:
        """The rule, and for a built-in one the same with random cuts, to try where it rejects."""
        configs = [config]
        if "rule.cut" in self.spec.keys:
            configs.append(build(type(config), settings_of(config) | {"rule.cut": "random"}))
        return [self.spec.rule(each, helper) for each in configs]

    def pair(self, settings: Mapping[str, Any] | None = None) -> tuple[Task, Rule]:
        """The task and rule under these settings, to be used outside a run."""
        config = self.config(settings or {})
        self.spec.check(config, 0)
        return self.spec.task(config), self.spec.rule(config, self.exact_helper())


def no_helper(problems: Sequence[Any]) -> Sequence[Any]:
    raise InputError("the rule needs a helper model, and none was given")


class UserFile(NamedTuple):
    task: Task | None
    rules: dict[str, Rule]  # by class name
    needed_files: dict[str, bytes]


def load_file(file: Path, wanted: str = "") -> UserFile:
    """The file's task, if it has one, and its rules, or the one that is `wanted`."""
    module = execute(file)
    tasks = _classes(module, Task, ("solve",)) or _classes(module, Task, tuple(vars(Task)))
    # Of a task and its subclass, the subclass is meant.
    parents = {parent for task in tasks for parent in task.__mro__[1:]}
    tasks = [task for task in tasks if task not in parents]
    if len(tasks) > 1:
        found = ", ".join(task.__name__ for task in tasks)
        raise InputError(f"{file} must hold one Task; found {found}")
    rules = {rule.__name__: rule for rule in _classes(module, Rule, ("split", "compose"))}
    if wanted and wanted not in rules:
        raise InputError(f"{file} has no Rule {wanted}; found {', '.join(rules) or 'none'}")
    made = {name: make(rule, file) for name, rule in rules.items() if wanted in ("", name)}
    task = make(tasks[0], file) if tasks else None
    return UserFile(task, made, needed_files(file, task, *made.values()))


def parse_target(target: str) -> tuple[Path | None, str, str]:
    """Its file if it has one, its name, and the rule that it names ('' for none)."""
    name, rule = target, ""
    if ":" in target and not target.endswith(".py"):
        name, _, rule = target.rpartition(":")
    if name.endswith(".py"):
        return Path(name).expanduser(), name, rule
    if name not in BUILT_IN:
        close = difflib.get_close_matches(name, BUILT_IN, n=1)
        hint = f"did you mean {close[0]}?" if close else f"use {', '.join(BUILT_IN)} or FILE.py"
        raise InputError(f"unknown target {target!r}; {hint}")
    return None, name, rule


def load_targets(target: str) -> list[Target]:
    """One for each rule of a file, unless `target` names one."""
    file, name, wanted = parse_target(target)
    if file is None:
        variants = {key.lower(): value for key, value in BUILT_IN[name].variants.items()}
        if wanted and wanted.lower() not in variants:
            found = ", ".join(BUILT_IN[name].variants)
            raise InputError(f"{name} has no rule {wanted}; choose from {found}")
        return [Target(BUILT_IN[name], variants.get(wanted.lower(), {}))]
    task, rules, needed = load_file(file, wanted)
    if not rules:
        raise InputError(f"{file} has no Rule with split or compose")
    return [
        Target.of(f"{file.name}:{key}", task, rule, file=file, needed_files=needed)
        for key, rule in rules.items()
    ]


def load_target(target: str) -> Target:
    return only_target(load_targets(target))


def only_target(targets: Sequence[Target]) -> Target:
    first, *others = targets
    if others:
        names = [each.spec.name.rpartition(":")[2] for each in targets]
        raise InputError(
            f"{first.file} has several rules ({', '.join(names)});"
            f" name one, as in {first.file}:{names[0]}"
        )
    return first


def _classes(module: ModuleType, base: type[T], members: Sequence[str]) -> list[type[T]]:
    """The public subclasses of `base` that the module defines, or else those that it imports."""
    public = [member for member in members if not member.startswith("_")]
    found = []
    for name, value in vars(module).items():
        is_subclass = isinstance(value, type) and issubclass(value, base)
        if not is_subclass or name.startswith("_") or value in found:
            continue
        if any(getattr(value, member) is not getattr(base, member) for member in public):
            found.append(value)
    return [cls for cls in found if cls.__module__ == module.__name__] or found
