"""A task and a rule that are given as Python objects, as in a notebook."""

from contextlib import suppress
from pathlib import Path

from csi_theory.config.schema import build, settings_of
from csi_theory.core.contract import Rule, Task, require_rule, require_task
from csi_theory.core.values import fingerprint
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
        usual = settings_of(spec.config())
        variants = [*spec.variants.values()]
        variants += [{key: each[key] for key in each if "rule." in key} for each in variants]
        for variant in variants:
            own = cut | dict(variant)
            with suppress(InputError):
                config = build(spec.config, own)
                made = spec.task(config), spec.rule(config, Target(spec).exact_helper())
                if fingerprint(made) == fingerprint((task, rule)):
                    return Target(spec, {key: own[key] for key in own if own[key] != usual[key]})
    name = f"{type(task or Task()).__name__}:{type(rule).__name__}"
    return Target.of(name, task, rule, objects=(task, rule))
