"""The named checks. Each takes one trial, raises `Broken`, and says whether it tested anything."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from csi_theory.checks.faults import Broken, explain
from csi_theory.checks.tape import replayed
from csi_theory.checks.trial import Trial, compose
from csi_theory.core.contract import Rule
from csi_theory.core.sizes import dimensions, write_size


def exact(trial: Trial) -> bool:
    if trial.composed is not None and not trial.is_true(trial.composed):
        raise Broken("the rule accepted true labels and composed a wrong one")
    return trial.composed is not None


def smaller(trial: Trial) -> bool:
    whole = trial.task.size(trial.problem)
    for size in map(trial.task.size, trial.parts):
        if sum(dimensions(size)) >= sum(dimensions(whole)):
            trial.shown["sizes"] = f"a part of {write_size(size)} in {write_size(whole)}"
            raise Broken("a part is no smaller than the problem, as Task.size counts")
    return True


def join(trial: Trial) -> bool:
    problem = contents(trial.problem)
    joined = trial.show("joined", trial.rule.join(trial.parts))  # type: ignore[attr-defined]
    if contents(joined) != problem:
        raise Broken("join does not give the problem back")
    return True


def deterministic(trial: Trial) -> bool:
    steps = {
        "sample": "problem",
        "solve": "truth",
        "split": "parts",
        "accept or combine": "composed",
    }
    first = [contents(getattr(trial, step)) for step in steps.values()]
    again = Trial(trial.task, trial.rule, trial.size, replayed(trial.rng.draws))
    for (method, step), value in zip(steps.items(), first, strict=True):
        if contents(getattr(again, step)) != value:
            trial.show("second time", getattr(again, step))
            raise Broken(f"{method} gave two results; draw random numbers from its rng alone")
    return True


def unchanged(trial: Trial) -> bool:
    def watch(method: str, call: Callable[[], Any], *arguments: Any) -> Any:
        before, result = contents(arguments), call()
        if contents(arguments) != before:
            trial.show("afterwards", arguments if len(arguments) > 1 else arguments[0])
            raise Broken(f"{method} changed its arguments")
        return result

    rule = trial.rule
    watch("solve", lambda: trial.truth, trial.problem)
    parts = watch("split", lambda: trial.parts, trial.problem)
    labels = watch("solve", lambda: trial.labels, parts)
    if hasattr(rule, "join"):
        watch("join", lambda: rule.join(parts), parts)
    watch("accept", lambda: rule.accept(parts, labels), parts, labels)
    watch("combine", lambda: trial.composed, parts, labels)
    return True


def batched(trial: Trial) -> bool:
    """The loop splits a whole batch before it combines any, so a rule cannot remember a cut."""
    alone = contents(trial.composed)
    first = trial.split(trial.problem)
    second = trial.rule.split(trial.show("second problem", trial.sample()), trial.rng)
    both = compose(trial.rule, [first, second], [trial.solve_all(first), trial.solve_all(second)])
    if contents(trial.show("in the batch", both[0])) != alone:
        raise Broken("a second problem in the batch changed the label; keep no state in the rule")
    return True


def label_text(trial: Trial) -> bool:
    labels = [trial.truth, *trial.labels]
    if any(label is None for label in labels):
        raise Broken("solve returned None, which means no label")
    for label in labels if trial.composed is None else [*labels, trial.composed]:
        _round_trip(trial, "label", label, trial.task.write_label, trial.task.read_label)
    return True


def problem_text(trial: Trial) -> bool:
    _round_trip(trial, "problem", trial.problem, trial.task.write_problem, trial.task.read_problem)
    return True


def _round_trip(
    trial: Trial, kind: str, value: Any, write: Callable[[Any], str], read: Callable[[str], Any]
) -> None:
    if not isinstance(text := write(value), str):
        raise Broken(f"write_{kind} must return a string")
    try:
        back = read(text)
    except ValueError as error:
        trial.shown["read back"] = explain(error)
    else:
        if contents(back) == contents(value):
            return
        trial.show("read back", back)
    trial.show("written", text)
    raise Broken(f"read_{kind} does not undo write_{kind}; define both in the task")


def accepted(trial: Trial) -> bool:
    return trial.composed is not None


def accepts(trial: Trial) -> bool:
    if not accepted(trial):
        raise Broken("the rule rejected every problem, though the labels were true")
    return True


def wrong_labels(trial: Trial) -> bool:
    """A model errs, and an exception here would end the training run."""
    compose(trial.rule, [trial.parts], [trial.foreign_labels])
    return True


def _answers_to_foreign_labels(trial: Trial) -> Sequence[Any]:
    """One answer, or none where swapping labels could show nothing.

    The filter is left out: one that verifies the labels would hide what `combine` does.
    """
    own = contents(trial.labels)
    if trial.composed is None or not trial.is_true(trial.composed):
        return []
    if contents(trial.foreign_labels) == own:
        return []
    try:
        answers = trial.rule.combine_all([trial.parts], [trial.foreign_labels])
    except Exception:  # the filter may be what guards `combine`; `wrong_labels` judges that
        answers = [None]
    return [trial.show("composed from them", answers[0])]


def misled(trial: Trial) -> bool:
    return any(a is not None and not trial.is_true(a) for a in _answers_to_foreign_labels(trial))


def honest(trial: Trial) -> bool:
    answers = _answers_to_foreign_labels(trial)
    if any(answer is not None and trial.is_true(answer) for answer in answers):
        raise Broken(
            "given other problems' labels, its answer stayed true in every trial,"
            " so the rule solves the problem itself"
        )
    return bool(answers)


def contents(value: Any) -> Any:
    """A copy that compares by content, also for arrays and for objects without `__eq__`."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, list):
        return [contents(item) for item in value]
    if isinstance(value, tuple):
        return tuple([contents(item) for item in value])
    if isinstance(value, dict):
        return {key: contents(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    compares = any("__eq__" in vars(base) for base in type(value).__mro__[:-1])
    if not compares and hasattr(value, "__dict__"):
        return type(value), contents(vars(value))
    return copy.deepcopy(value)


class Check(NamedTuple):
    name: str
    claim: str
    holds: Callable[[Trial], bool]
    witness: Callable[[Trial], bool] | None = None  # one such trial clears the rule
    excuse: Callable[[Rule], str | None] = lambda rule: None  # why the check does not apply
    thorough: bool = False
    if_untested: str = "no trial tested it"


CHECKS = {
    check.name: check
    for check in [
        Check(
            "exact",
            "accepted compositions of true labels are true",
            exact,
            excuse=lambda rule: None if rule.exact else "the rule sets exact = False",
            thorough=True,
            if_untested="nothing was accepted, so nothing was tested",
        ),
        Check("smaller", "parts are strictly smaller", smaller),
        Check(
            "join",
            "join undoes split",
            join,
            excuse=lambda rule: None if hasattr(rule, "join") else "the rule has no join",
        ),
        Check("deterministic", "the same random numbers give the same results", deterministic),
        Check("unchanged", "arguments are left unchanged", unchanged),
        Check("batched", "a label is the same alone and in a batch", batched),
        Check("label-text", "labels survive being written and read", label_text),
        Check("problem-text", "problems survive being written and read", problem_text),
        Check("accepts", "it accepts something", accepts, witness=accepted, thorough=True),
        Check("wrong-labels", "wrong labels raise no exception", wrong_labels),
        Check(
            "honest",
            "it does not solve the problem itself (partial cheating goes unseen)",
            honest,
            witness=misled,
            thorough=True,
            if_untested="no true composition had labels that could be swapped for different ones,"
            " so nothing was tested",
        ),
    ]
}
