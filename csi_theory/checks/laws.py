"""Checks that need no label of the whole: two ways to compose it from known labels must agree."""

from contextlib import suppress
from functools import partial
from random import Random
from typing import Any

from csi_theory.checks.faults import Broken
from csi_theory.checks.trial import Trial, size_of
from csi_theory.core.composing import Cut, Oracle, compose_all, draw_cut, first_question
from csi_theory.core.contract import Example
from csi_theory.core.members import smallest
from csi_theory.core.recursion import Recursion, Resolution
from csi_theory.datasets.labels import same_label

TRIES = 5  # to draw a cut that differs from the first
MOST_LEAVES = 100_000


def cuts_agree(trial: Trial) -> bool:
    rng, asked = Random(trial.seed), first_question(trial.cut)
    for _ in range(TRIES):
        cut = draw_cut(trial.rule, trial.problem, rng)
        if first_question(cut) != asked:
            return _agree(trial, "cut", _resolve(trial, trial.cut), _resolve(trial, cut))
    return False


def bracketings_agree(trial: Trial) -> bool:
    shallow = _resolve(trial, trial.cut)
    if shallow.label is None:
        return False
    deep = _resolve(trial, trial.cut, deep=True)
    return _agree(trial, "bracketing", shallow, deep) and len(deep.leaves) > len(shallow.leaves)


def _resolve(trial: Trial, cut: Cut, deep: bool = False) -> Resolution:
    """Cut the parts further until their labels are known, or if `deep`, down to the smallest."""
    task = trial.task
    leaves: list[Example] = []

    def has_label(x: Any) -> bool:
        return trial.solve(x) is not None

    def should_split(x: Any) -> bool:
        return smallest(task) <= size_of(task, x) <= trial.size and (deep or not has_label(x))

    def label_of(part: Any) -> Any:
        found = None
        with suppress(Exception):  # training never cuts a part, so a rule need not be able to
            search, model = partial(recursion.resolve, part), Oracle(trial.solve)
            found = compose_all(trial.rule, [part], [search], model, MOST_LEAVES)[0].label
        if found is None:
            label = trial.solve(part)
            found = Resolution(label, [(part, label)])
        leaves.extend(found.leaves)
        return found.label

    recursion = Recursion(trial.rule, task.size, should_split, has_label, Random(trial.seed))
    return Resolution(trial.compose([cut], label_of).label, leaves)


def _agree(trial: Trial, noun: str, first: Resolution, second: Resolution) -> bool:
    if first.label is None or second.label is None:
        return False
    if not same_label(trial.task, second.label, first.label):
        for name, found in ((f"one {noun}", first), ("another", second)):
            trial.shown[name] = f"{[x for x, _ in found.leaves]!r} gives {found.label!r}"
        raise Broken(f"two {noun}s of one problem gave different labels, so one of them is wrong")
    return True
