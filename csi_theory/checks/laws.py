"""Checks that need no label of the whole: two ways to compose it from known labels must agree."""

from collections.abc import Hashable
from random import Random
from typing import Any

from csi_theory.checks.faults import Broken, Endless
from csi_theory.checks.trial import Trial, size_of
from csi_theory.core.composing import Composition, Cut, draw_cut, first_question, is_atom
from csi_theory.core.members import as_in_training, smallest
from csi_theory.core.values import fingerprint
from csi_theory.datasets.contradictions import same_label

TRIES = 4  # to draw a cut that differs from the first
MOST_DEPTH = 50
CUTS_PER_UNIT = 8  # a problem of size n gets this many times n cuts in all


class Bracketing:
    """Composes a problem, and each part in its turn, until the parts' labels are known.

    A `deep` one goes on to the smallest parts, and takes a known label only if the rule gives none.
    """

    def __init__(self, trial: Trial, plan: Cut, deep: bool = False) -> None:
        self._trial, self._deep, self._rng = trial, deep, Random(trial.seed)
        self._cuts, self._depth = CUTS_PER_UNIT * trial.size, 0
        self._labels: dict[Hashable, Any] = {fingerprint(trial.problem): None}
        self._steps: dict[Hashable, Composition] = {}
        self._whole = trial.compose([plan], self._label)
        self.label = self._whole.label

    def _label(self, x: Any) -> Any:
        if (key := fingerprint(x)) not in self._labels:
            known = self._labels[key] = self._trial.solve(x)  # so an atom or a cycle ends here
            if (self._deep or known is None) and (step := self._compose(x)):
                self._labels[key], self._steps[key] = step.label, step
        return self._labels[key]

    def _compose(self, x: Any) -> Composition | None:
        task, self._cuts = self._trial.task, self._cuts - 1
        if (
            self._cuts < 0
            or self._depth >= MOST_DEPTH
            or (size := size_of(task, x)) < smallest(task)
        ):
            return None
        self._depth += 1
        try:
            plan = draw_cut(as_in_training(task, self._trial.rule, size), x, self._rng)
            step = self._trial.compose([plan], self._label)
        except Endless:
            raise
        except Exception:  # training never cuts a part, so a rule need not be able to
            return None
        finally:
            self._depth -= 1
        return None if step.label is None or is_atom(x, step.parts) else step

    def is_deeper_than(self, other: "Bracketing") -> bool:
        return len(self._steps) > len(other._steps)

    def __repr__(self) -> str:
        """The parts, nested as they were cut. One that recurs is spelled out once."""
        unwritten = dict(self._steps)

        def write(step: Composition) -> str:
            inner = ((x, unwritten.pop(fingerprint(x), None)) for x in step.parts)
            return f"({', '.join(write(cut) if cut else repr(x) for x, cut in inner)})"

        return f"{write(self._whole)} gives {self.label!r}"


def cuts_agree(trial: Trial) -> bool:
    rng, asked = Random(trial.seed), first_question(trial.cut)
    plans = (draw_cut(trial.rule, trial.problem, rng) for _ in range(1 + TRIES))
    if (plan := next((plan for plan in plans if first_question(plan) != asked), None)) is None:
        return False
    return _agree(trial, "cut", Bracketing(trial, trial.cut), Bracketing(trial, plan))


def bracketings_agree(trial: Trial) -> bool:
    if (shallow := Bracketing(trial, trial.cut)).label is None:
        return False
    deep = Bracketing(trial, trial.cut, deep=True)
    return _agree(trial, "bracketing", shallow, deep) and deep.is_deeper_than(shallow)


def _agree(trial: Trial, noun: str, first: Bracketing, second: Bracketing) -> bool:
    if first.label is None or second.label is None:
        return False
    if not same_label(trial.task, second.label, first.label):
        trial.show(f"one {noun}", first)
        trial.show("another", second)
        raise Broken(f"two {noun}s of one problem gave different labels, so one of them is wrong")
    return True
