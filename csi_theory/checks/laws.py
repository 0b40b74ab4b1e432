"""Checks that need no label of the whole: two ways to compose it from known labels must agree."""

from contextlib import suppress
from random import Random
from typing import Any

from csi_theory.checks.faults import Broken
from csi_theory.checks.trial import Trial, size_of
from csi_theory.core.composing import Cut, Oracle, draw_cut, first_question
from csi_theory.core.members import smallest
from csi_theory.core.recursion import ComposedModel, Leaves, Resolution
from csi_theory.datasets.labels import same_label
from csi_theory.numerals import MOST_SIZE

TRIES = 5  # to draw a cut that differs from the first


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
    return _agree(trial, "bracketing", shallow, deep) and any(part.parts for part in deep.parts)


def _resolve(trial: Trial, cut: Cut, deep: bool = False) -> Resolution:
    """Cut the parts further until their labels are known, or if `deep`, down to the smallest."""
    task = trial.task
    parts: list[Resolution] = []

    def should_split(x: Any) -> bool:
        is_known = trial.solve(x) is not None
        return smallest(task) <= size_of(task, x) <= trial.size and (deep or not is_known)

    leaves = Leaves(lambda x: size_of(task, x), [1, MOST_SIZE], should_split)
    model = ComposedModel(Oracle(trial.solve), [trial.rule], leaves, trial.seed)

    def label_of(part: Any) -> Any:
        found = Resolution(part, trial.solve(part), is_leaf=True)
        with suppress(Exception):  # training never cuts a part, so a rule need not be able to
            (found,) = model.resolve([part])
        parts.append(found)
        return found.label

    return Resolution(trial.problem, trial.compose([cut], label_of).label, parts)


def _agree(trial: Trial, noun: str, first: Resolution, second: Resolution) -> bool:
    if first.label is None or second.label is None:
        return False
    if not same_label(trial.task, second.label, first.label):
        for name, found in ((f"one {noun}", first), ("another", second)):
            trial.shown[name] = f"{[x for x, _ in found.leaves]!r} gives {found.label!r}"
        raise Broken(f"two {noun}s of one problem gave different labels, so one of them is wrong")
    return True
