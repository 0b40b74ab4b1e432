"""Run the checks: seeded trials from the smallest size up, then Hypothesis, which also shrinks."""

import traceback
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from hypothesis import strategies as st
from hypothesis.errors import HypothesisException

from csi_theory.checks import elsewhere, engine
from csi_theory.checks.faults import Broken, Endless, Untestable, explain
from csi_theory.checks.properties import CHECKS, Check, rejects_wrong_labels
from csi_theory.checks.scope import Effort, Scope
from csi_theory.checks.trial import CUT_BITS, Sampled, Trial
from csi_theory.core.contract import Rule, Task, require_rule, require_task
from csi_theory.core.members import smallest

NOTHING_TO_TEST = "no problem has the parts and labels that it needs"
STORY = ("problem", "parts", "their labels", "composed label", "true label")
MOST_WORK = 150_000  # of shrinking one failure, where a trial counts 20 and its size
ENOUGH_REJECTIONS = 20  # to warn of a filter


@dataclass(frozen=True)
class Outcome:
    check: str
    status: Literal["passed", "failed", "skipped"]
    detail: str
    trials: int = 0  # those that tested something
    size: int | None = None  # of the counterexample
    counterexample: dict[str, str] = field(default_factory=dict)
    shrunk: bool = False
    endless: bool = False

    def describe_failure(self) -> list[str]:
        width = max(map(len, self.counterexample), default=0)
        lines = [f"{self.check} failed: {self.detail}"]
        if self.counterexample:
            lines.append(f"  {'shrunk to' if self.shrunk else 'found at'} size {self.size}:")
        return lines + [f"    {k:{width}}  {v}" for k, v in self.counterexample.items()]


def require_contract(task: Task, rule: Rule, sampled: bool = True) -> None:
    require_task(task, ("sample", "solve") if sampled else ())
    require_rule(rule)


def run_checks(names: Iterable[str], task: Task, rule: Rule, scope: Scope) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for name in names:
        if any(outcome.endless for outcome in outcomes):
            outcomes.append(Outcome(name, "skipped", "the rule never stops asking"))
        else:
            outcomes.append(run_check(CHECKS[name], task, rule, scope))
    return outcomes


def run_check(check: Check, task: Task, rule: Rule, scope: Scope) -> Outcome:
    if excuse := check.excuse(task, rule):
        return Outcome(check.name, "skipped", excuse)
    if check.witness:
        verdicts = _until(check.witness, True, task, rule, scope, check.effort)
        if verdicts[True]:
            return Outcome(check.name, "passed", check.claim, verdicts.total())
    search = _Search(check.holds, task, rule, scope)
    search.run(check.effort)
    tested = search.verdicts[True]
    if failure := search.failure:
        size = failure.trial.size if failure.trial else None
        endless = isinstance(failure.error, Endless)
        found = (tested + 1, size, failure.story(), search.shrunk, endless)
        return Outcome(check.name, "failed", explain(failure.error), *found)
    if not search.verdicts:
        return Outcome(check.name, "skipped", NOTHING_TO_TEST)
    if not tested:
        return Outcome(check.name, "skipped" if check.optional else "failed", check.if_untested)
    passed = Outcome(check.name, "passed", check.claim, tested)
    if check.name == "deterministic" and scope.problems is None:
        return _in_other_processes(passed, task, rule, scope)
    return passed


def filter_warnings(task: Task, rule: Rule, scope: Scope) -> list[str]:
    verdicts = _until(rejects_wrong_labels, False, task, rule, scope, Effort.USUAL)
    if verdicts[False] or verdicts[True] < ENOUGH_REJECTIONS:
        return []
    return [
        f"the filter rejected wrong labels in all {verdicts[True]:,} trials; if it works out the"
        " true ones, the results are due to a solver, not to the model"
    ]


def _in_other_processes(passed: Outcome, task: Task, rule: Rule, scope: Scope) -> Outcome:
    try:
        found = elsewhere.difference(task, rule, scope.measured, min(3, 1 + scope.trials // 500))
    except elsewhere.CannotRepeat:
        return replace(passed, detail=f"{passed.detail} (it could not be tried in another process)")
    return Outcome(passed.check, "failed", found[0], passed.trials, *found[1:]) if found else passed


def _until(
    test: Callable[[Trial], bool], last: bool, task: Task, rule: Rule, scope: Scope, effort: Effort
) -> Counter[bool]:
    """The verdicts of `test`, up to the first that is `last`. Faults are left to other searches."""
    verdicts = Counter[bool]()

    def ends(make: Callable[[], Trial]) -> bool:
        try:
            verdicts[test(make())] += 1
        except HypothesisException:
            raise
        except (Exception, SystemExit) as error:
            return isinstance(error, Endless)
        return bool(verdicts[last])

    if isinstance(scope.problems, st.SearchStrategy):
        trial = partial(_drawn_trial, task, rule, scope)
        examples = scope.examples(effort)
        engine.search(lambda draw: ends(partial(trial, draw)), examples, scope.seed, shrink=False)
    any(map(ends, scope.walk(task, rule, effort)))
    return verdicts


def _drawn_trial(task: Task, rule: Rule, scope: Scope, draw: st.DrawFn) -> Trial:
    if scope.problems is None:
        return Sampled(task, rule, draw(st.sampled_from(scope.sizes)), engine.drawn(draw))
    x, cut = draw(scope.problems), draw(engine.integers(2**CUT_BITS))
    return scope.given(task, rule, x, cut, partial(draw, scope.problems))


@dataclass
class _Failure:
    error: BaseException
    trial: Trial | None

    @property
    def kind(self) -> object:
        """Shrinking must not slip from one fault into another."""
        if isinstance(self.error, Broken):
            return str(self.error)
        frames = traceback.walk_tb(self.error.__traceback__)
        return type(self.error), [(frame.f_code, line) for frame, line in frames]

    def story(self) -> dict[str, str]:
        """What the trial saw, and as much of the rest as can still be worked out."""
        if self.trial is None:
            return {}
        shown = self.trial.shown
        if "problem" in shown and not isinstance(self.error, Endless):
            for step in ("truth", "composition"):
                with suppress(Exception, SystemExit):
                    getattr(self.trial, step)
        return {name: shown[name] for name in STORY if name in shown} | shown


@dataclass
class _Search:
    """For one check's simplest failure."""

    test: Callable[[Trial], bool]
    task: Task
    rule: Rule
    scope: Scope
    verdicts: Counter[bool] = field(default_factory=Counter)  # before the first failure
    failure: _Failure | None = None
    shrunk: bool = False
    work: int = 0

    def run(self, effort: Effort) -> None:
        scope = self.scope
        any(map(self._fails, scope.walk(self.task, self.rule, effort)))
        if not self.failure and not isinstance(scope.problems, list):
            trial = partial(_drawn_trial, self.task, self.rule, scope)
            self._draw(trial, scope.examples(effort), shrink=scope.problems is not None)
        if self.failure and isinstance(first := self.failure.trial, Sampled):
            # From the failure's own draws, and down to the task's smallest size.
            sizes = st.integers(smallest(self.task), first.size)

            def resized(draw: st.DrawFn) -> Trial:
                return Sampled(self.task, self.rule, draw(sizes), engine.drawn(draw))

            if engine.may_shrink() and not isinstance(self.failure.error, Endless):
                self._draw(resized, 20, True, [first.size, *engine.spelled(first.draws)])

    def _draw(
        self,
        trial: Callable[[st.DrawFn], Trial],
        examples: int,
        shrink: bool,
        start: Iterable[int] = (),
    ) -> None:
        shrink = shrink and engine.may_shrink()

        def fails(draw: st.DrawFn) -> bool:
            failed = self._fails(partial(trial, draw))
            if self.failure and (not shrink or isinstance(self.failure.error, Endless)):
                raise engine.Enough
            self.shrunk |= failed
            if self.work > MOST_WORK:
                raise engine.Enough
            return failed

        engine.search(fails, examples, self.scope.seed, shrink, list(start))

    def _fails(self, make: Callable[[], Trial]) -> bool:
        trial = None
        try:
            verdict = self.test(trial := make())
        except Untestable:
            return False
        except HypothesisException:
            raise
        except (Exception, SystemExit) as error:
            failure = _Failure(error, trial)
            if self.failure and failure.kind != self.failure.kind:
                return False
            self.failure = failure
            return True
        finally:
            self.work += 20 + (trial.size if trial else 0) if self.failure else 0
        self.verdicts[verdict] += not self.failure
        return False
