"""The named checks. Each takes one trial, raises on a fault, and says if it tested anything."""

import inspect
import random
import sys
from collections.abc import Callable
from functools import partial
from random import Random
from types import FrameType
from typing import Any, Literal, NamedTuple

from csi_theory.checks import laws
from csi_theory.checks.faults import Broken, Endless, Untestable
from csi_theory.checks.scope import Effort
from csi_theory.checks.trial import SampledTrial, Trial
from csi_theory.core.composing import draw_cut, is_atom
from csi_theory.core.contract import (
    Example,
    Formatter,
    Rule,
    Task,
    asks_in_turn,
    defines,
    formatter_of,
)
from csi_theory.core.members import require_text, require_types, require_unchanged
from csi_theory.core.sizes import dimensions, write_size
from csi_theory.core.strategies import Unfiltered
from csi_theory.core.values import fingerprint
from csi_theory.datasets.labels import same_label


def exact(trial: Trial) -> bool:
    """On the whole label, since what `correct` ignores is passed on to larger problems."""
    if trial.truth is None:
        raise Untestable
    if trial.composed is None:
        return False
    if not trial.is_correct(trial.composed):
        raise Broken("the rule accepted true labels and composed a wrong one")
    if not same_label(trial.task, trial.composed, trial.truth):
        raise Broken(
            "the composed label passes Task.correct, but is not the whole true label, so errors"
            " can grow from round to round; mend the rule, or set exact = False in it"
        )
    return True


def smaller(trial: Trial) -> bool:
    parts, whole = trial.composition.parts, trial.task.size(trial.problem)
    if trial.may_be_atom and is_atom(trial.problem, parts):
        raise Untestable
    for size in map(trial.task.size, parts):
        if sum(dimensions(size)) >= sum(dimensions(whole)):
            trial.shown["sizes"] = f"a part of {write_size(size)} in {write_size(whole)}"
            raise Broken("a part is no smaller than the problem, as Task.size counts")
    return True


def join(trial: Trial) -> bool:
    problem = fingerprint(trial.problem)
    joined = trial.rule.join(next(trial.cut()))  # type: ignore[attr-defined]
    if fingerprint(trial.show("joined", joined)) != problem:
        raise Broken("join does not give the problem back")
    return True


def deterministic(trial: Trial) -> bool:
    state = random.getstate()
    first = {name: fingerprint(step(trial)) for name, step in STEPS.items()}
    # Two draws from the global generator may well be equal, so its use calls for more repeats.
    for _ in range(1 if random.getstate() == state else 20):
        again = trial.again()
        for name, step in STEPS.items():
            if fingerprint(step(again)) != first[name]:
                trial.show("second time", step(again))
                raise Broken(f"{name} gave two results; draw random numbers from its rng alone")
    return True


STEPS: dict[str, Callable[[Trial], Any]] = {
    "sample": lambda trial: trial.problem,
    "solve": lambda trial: trial.truth,
    "the rule's cut": lambda trial: list(trial.composition.parts),
    "the rule's label": lambda trial: trial.composition.label,
}


def unchanged(trial: Trial) -> bool:
    rule, x = trial.rule, trial.problem
    require_unchanged("solve", lambda: trial.truth, x)
    if asks_in_turn(rule):
        parts = require_unchanged("compose", lambda: trial.composition.parts, x)
        labels = require_unchanged("solve", lambda: list(map(trial.solve, parts)), parts)
        # The list that it is sent is its own, but the labels in it are shared within a round.
        replies = iter(labels)
        call = partial(trial.compose, [trial.cut], lambda part: next(replies, None))
        require_unchanged("compose", call, labels)
        return True
    parts = require_unchanged("split", lambda: next(trial.cut()), x)
    labels = require_unchanged("solve", lambda: list(map(trial.solve, parts)), parts)
    if hasattr(rule, "join"):
        require_unchanged("join", partial(rule.join, parts), parts)
    if any(label is None for label in labels):
        return True
    if require_unchanged("accept", partial(rule.accept, parts, labels), parts, labels):
        require_unchanged("combine", partial(rule.combine_all, [parts], [labels]), parts, labels)
    return True


def batched(trial: Trial) -> bool:
    """The loop cuts a whole batch before it composes any, so a rule cannot remember a cut."""
    alone = fingerprint(trial.composed)
    trial.show("second problem", trial.other)
    cuts = [
        draw_cut(trial.rule, trial.problem, Random(trial.seed)),
        trial.cut_other(trial.seed + 1),
    ]
    label = trial.compose(cuts, trial.solve).label
    if fingerprint(trial.show("in the batch", label)) != alone:
        raise Broken("a second problem in the batch changed the label; keep no state in the rule")
    return True


def types(trial: Trial) -> bool:
    require_types(trial.task, trial.problem, trial.truth)
    return True


def label_text(trial: Trial) -> bool:
    composition = trial.composition
    known = [label for label in (trial.truth, *composition.part_labels) if label is not None]
    if not known:
        if isinstance(trial, SampledTrial) and _type_example(trial) is None:
            return False
        raise Untestable
    text = _text(trial, known[0])
    for label in known:
        require_text("label", label, text.write_label, text.read_label)
    if composition.label is not None:
        hint = "the rule must return the same type as solve"
        require_text("label", composition.label, text.write_label, text.read_label, hint)
    return True


def problem_text(trial: Trial) -> bool:
    text = _text(trial, "")
    require_text("problem", trial.problem, text.write_problem, text.read_problem)
    return True


def _text(trial: Trial, label: Any) -> Formatter:
    """The default readers go by an example: the task's own, or else the trial's."""
    return formatter_of(trial.task, _type_example(trial) or (trial.problem, label))


def _type_example(trial: Trial) -> Example | None:
    """A task whose sizes are shapes has none, nor has one whose smallest labels are unknown."""
    if not isinstance(trial, SampledTrial) or not isinstance(trial.shape, int):
        return None
    task, example = trial.task, trial.task._type_example
    return None if defines(task, "solve") and task.solve(example[0]) is None else example


def accepted(trial: Trial) -> bool:
    return trial.composed is not None


def accepts(trial: Trial) -> bool:
    if not accepted(trial):
        raise Broken("the rule rejected every problem, though the labels were true")
    return True


def wrong_labels(trial: Trial) -> bool:
    """A model errs, and an exception here would end the training run."""
    trial.compose_foreign(trial.rule)
    return True


def _can_mislead(trial: Trial) -> bool:
    """Whether the rule accepts the problem, and the other problem's parts have other labels."""
    if not accepted(trial):
        return False
    return fingerprint(trial.foreign_labels) != fingerprint(list(trial.composition.part_labels))


def _misled_label(trial: Trial) -> Any:
    """A separate filter is left out: one that verifies the labels would hide what combine does."""
    rule = trial.rule if asks_in_turn(trial.rule) else Unfiltered(trial.rule)
    try:
        return trial.compose_foreign(rule)
    except Endless:
        raise
    except Exception:  # the filter may be what guards `combine`; `wrong_labels` judges that
        return None


def misled(trial: Trial) -> bool:
    if not (trial.is_correct(trial.composed) and _can_mislead(trial)):
        return False
    label = _misled_label(trial)
    return label is not None and not trial.is_correct(label)


def honest(trial: Trial) -> bool:
    if not (trial.is_correct(trial.composed) and _can_mislead(trial)):
        if isinstance(trial, SampledTrial):
            return False
        raise Untestable  # a user's few problems may hold none to swap with
    if trial.is_correct(_misled_label(trial)):
        raise Broken(
            "given other problems' labels, its answer stayed true in every trial,"
            " so the rule solves the problem itself"
        )
    return True


def rejects_wrong_labels(trial: Trial) -> bool:
    """Whether a problem that passes the filter fails it on the labels of another of its size."""
    if not _can_mislead(trial):
        raise Untestable
    rejected = trial.compose_foreign(trial.rule) is None
    if rejected and trial.task.size(trial.other) != trial.task.size(trial.problem):
        raise Untestable
    return rejected


def no_solve(trial: Trial) -> bool:
    """A rule holds no task, so a call may come through any instance. The profiler sees them all."""
    classes = [cls for cls in type(trial.task).__mro__ if "solve" in vars(cls)]
    solvers = [inspect.unwrap(each.solve) for each in (trial.task, *classes)]  # type: ignore[attr-defined]
    codes = {getattr(solver, "__code__", None) for solver in solvers}
    callers = []

    def watch(frame: FrameType, event: str, argument: Any) -> None:
        caller = frame.f_back
        # A default reader solves one problem of its own, to learn the types.
        is_call = event == "call" and frame.f_code in codes
        if is_call and caller and caller.f_code is not _TYPE_EXAMPLE:
            callers.append(f"{caller.f_code.co_filename}:{caller.f_lineno}")

    def answer(part: Any) -> Any:
        sys.setprofile(None)
        label = trial.solve(part)
        sys.setprofile(watch)
        return label

    x, before = trial.problem, sys.getprofile()
    try:
        sys.setprofile(watch)
        trial.compose([draw_cut(trial.rule, x, Random(trial.seed))], answer)
    finally:
        sys.setprofile(before if callable(before) else None)
    if callers:
        raise Broken(f"{callers[0]}: the rule calls solve, so true labels would reach training")
    return True


_TYPE_EXAMPLE = vars(Task)["_type_example"].func.__code__


class Check(NamedTuple):
    name: str
    claim: str
    holds: Callable[[Trial], bool]
    witness: Callable[[Trial], bool] | None = None  # one such trial clears the rule
    needs: Literal["exact", "join", "solve"] | None = None
    effort: Effort = Effort.USUAL
    if_untested: str = "no trial tested it"
    optional: bool = False  # whether it is skipped, rather than failed, if no trial tested it

    def why_skipped(self, task: Task, rule: Rule) -> str | None:
        """Why it does not apply."""
        if self.needs == "exact" and not rule.exact:
            return "the rule sets exact = False"
        if self.needs == "join" and (asks_in_turn(rule) or not hasattr(rule, "join")):
            return "it needs split and join"
        if self.needs == "solve" and not defines(task, "solve"):
            return "the task has no solve"
        return None


CHECKS = {
    check.name: check
    for check in [
        Check(
            "exact",
            "accepted compositions of true labels are true",
            exact,
            needs="exact",
            effort=Effort.THOROUGH,
            if_untested="nothing was accepted, so nothing was tested",
        ),
        Check("smaller", "parts are strictly smaller", smaller),
        Check("join", "join undoes split", join, needs="join"),
        Check("deterministic", "the same random numbers give the same results", deterministic),
        Check("unchanged", "arguments are left unchanged", unchanged),
        Check("batched", "a label is the same alone and in a batch", batched),
        Check("types", "sizes and positions are whole numbers, and text is a string", types),
        Check(
            "label-text",
            "labels survive being written and read",
            label_text,
            if_untested="solve returned None for every problem; is a return missing?",
        ),
        Check("problem-text", "problems survive being written and read", problem_text),
        Check("accepts", "it accepts something", accepts, accepted, effort=Effort.THOROUGH),
        Check("wrong-labels", "wrong labels raise no exception", wrong_labels),
        Check(
            "honest",
            "it does not solve the problem itself (partial cheating goes unseen)",
            honest,
            misled,
            effort=Effort.THOROUGH,
            if_untested="no true composition had labels that could be swapped for different ones,"
            " so nothing was tested",
        ),
        Check("no-solve", "it never calls solve", no_solve, needs="solve"),
        Check(
            "cuts",
            "two cuts agree",
            laws.cuts_agree,
            needs="exact",
            effort=Effort.LIGHT,
            if_untested="no problem was labelled through two different cuts",
            optional=True,
        ),
        Check(
            "bracketings",
            "cutting the parts down to the leaves gives the same label",
            laws.bracketings_agree,
            needs="exact",
            effort=Effort.LIGHT,
            if_untested="no part with a known label could be composed in its turn",
            optional=True,
        ),
    ]
}
