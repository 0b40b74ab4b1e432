"""Run the checks: seeded trials from the smallest size up, then Hypothesis, which also shrinks."""

import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.errors import HypothesisException

from csi_theory.checks import engine, processes
from csi_theory.checks.draws import replayed
from csi_theory.checks.faults import Broken, Endless, Untestable, explain
from csi_theory.checks.properties import Check, rejects_wrong_labels
from csi_theory.checks.scope import Effort, Scope
from csi_theory.checks.trial import CUT_BITS, SampledTrial, Trial
from csi_theory.core.contract import Rule, Task
from csi_theory.core.members import smallest

SHOWN_FIRST = ("problem", "parts", "their labels", "composed label", "true label")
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

    @property
    def failed(self) -> bool:
        return self.status == "failed"


def run_check(check: Check, task: Task, rule: Rule, scope: Scope) -> Outcome:
    if reason := check.why_skipped(task, rule):
        return Outcome(check.name, "skipped", reason)
    if check.witness:
        verdicts = _Trials(check.witness, task, rule, scope).until(True, check.effort)
        if verdicts[True]:
            return Outcome(check.name, "passed", check.claim, verdicts.total())
    search = _Trials(check.holds, task, rule, scope)
    search.find_failure(check.effort)
    if search.error:
        return search.failure(check.name)
    if not search.verdicts:
        return Outcome(check.name, "skipped", "no problem has the parts and true labels needed")
    if not search.verdicts[True]:
        return Outcome(check.name, "skipped" if check.optional else "failed", check.if_untested)
    passed = Outcome(check.name, "passed", check.claim, search.verdicts[True])
    if check.name == "deterministic" and scope.problems is None:
        return _in_other_processes(passed, task, rule, scope)
    return passed


def filter_warnings(task: Task, rule: Rule, scope: Scope) -> list[str]:
    verdicts = _Trials(rejects_wrong_labels, task, rule, scope).until(False, Effort.USUAL)
    if verdicts[False] or verdicts[True] < ENOUGH_REJECTIONS:
        return []
    return [
        f"the filter rejected wrong labels in all {verdicts[True]:,} trials; if it works out the"
        " true ones, the results are due to a solver, not to the model"
    ]


def _in_other_processes(passed: Outcome, task: Task, rule: Rule, scope: Scope) -> Outcome:
    try:
        found = processes.difference(task, rule, scope.measured, min(3, 1 + scope.trials // 500))
    except Exception:  # such as a task that cannot be pickled
        return replace(passed, detail=f"{passed.detail} (it could not be tried in another process)")
    if not found:
        return passed
    step, size, shown = found
    detail = (
        f"{step} differs in another process; the usual cause is the order of a set or a string's"
        " hash, which change with PYTHONHASHSEED, so use sorted(...)"
    )
    return Outcome(passed.check, "failed", detail, passed.trials, size, shown)


@dataclass
class _Trials:
    """Runs one test on many trials."""

    test: Callable[[Trial], bool]
    task: Task
    rule: Rule
    scope: Scope
    verdicts: Counter[bool] = field(default_factory=Counter)  # before the first failure
    error: BaseException | None = None  # of the simplest failure so far
    trial: Trial | None = None  # on which it was raised
    shrunk: bool = False
    work: int = 0

    def until(self, verdict: bool, effort: Effort) -> Counter[bool]:
        """The verdicts up to the first that is `verdict`. Faults are left to other searches."""

        def ends(make_trial: Callable[[], Trial]) -> bool:
            self.error = None
            self._fails(make_trial)
            return self.verdicts[verdict] > 0 or isinstance(self.error, Endless)

        def ends_on(draw: st.DrawFn) -> bool:
            return ends(partial(self._draw_trial, draw))

        if isinstance(self.scope.problems, st.SearchStrategy):
            engine.search(ends_on, self.scope.examples(effort), self.scope.seed)
        for make_trial in self.scope.walk(self.task, self.rule, effort):
            if ends(make_trial):
                break
        return self.verdicts

    def find_failure(self, effort: Effort) -> None:
        scope, may_shrink = self.scope, Phase.shrink in settings().phases
        failed = any(map(self._fails, scope.walk(self.task, self.rule, effort)))
        if not failed and not isinstance(scope.problems, list):
            shrink = may_shrink and scope.problems is not None
            self._search(self._draw_trial, scope.examples(effort), shrink)
        if may_shrink and isinstance(self.trial, SampledTrial):
            self._shrink(self.trial)

    def _shrink(self, found: SampledTrial) -> None:
        """Try the same draws at each smaller size; then Hypothesis simplifies the draws too."""
        if isinstance(self.error, Endless):
            return
        task, rule, size, draws = self.task, self.rule, found.size, found.draws
        for smaller in range(smallest(task), found.size):
            rng = replayed(draws)
            if self._fails(partial(SampledTrial, task, rule, smaller, rng)):
                size, draws, self.shrunk = smaller, rng.draws, True
                break

        def resized(draw: st.DrawFn) -> Trial:
            smaller = draw(st.integers(smallest(task), size))
            return SampledTrial(task, rule, smaller, engine.drawn(draw))

        if digits := engine.as_digits(draws):
            self._search(resized, 20, True, [size, *digits])

    def failure(self, check: str) -> Outcome:
        """It shows what the trial saw, and as much of the rest as can still be worked out."""
        assert self.error
        endless = isinstance(self.error, Endless)
        shown = self.trial.shown if self.trial else {}
        if "problem" in shown and not endless:
            for step in ("truth", "composition"):
                with suppress(Exception, SystemExit):
                    getattr(self.trial, step)
        values = {name: shown[name] for name in SHOWN_FIRST if name in shown} | shown
        trials, size = self.verdicts[True] + 1, self.trial.size if self.trial else None
        detail = explain(self.error)
        return Outcome(check, "failed", detail, trials, size, values, self.shrunk, endless)

    def _draw_trial(self, draw: st.DrawFn) -> Trial:
        task, rule, scope = self.task, self.rule, self.scope
        if scope.problems is None:
            size = scope.sizes[engine.draw_below(draw, len(scope.sizes))]
            return SampledTrial(task, rule, size, engine.drawn(draw))
        x, seed = draw(scope.problems), engine.draw_below(draw, 2**CUT_BITS)
        return scope.given(task, rule, x, seed, partial(draw, scope.problems))

    def _search(
        self,
        draw_trial: Callable[[st.DrawFn], Trial],
        examples: int,
        shrink: bool,
        start: Sequence[int] = (),
    ) -> None:
        def fails(draw: st.DrawFn) -> bool:
            failed = self._fails(partial(draw_trial, draw))
            if self.error and (not shrink or isinstance(self.error, Endless)):
                raise engine.StopSearch
            self.shrunk |= failed
            if self.work > MOST_WORK:
                raise engine.StopSearch
            return failed

        engine.search(fails, examples, self.scope.seed, shrink, start)

    def _fails(self, make_trial: Callable[[], Trial]) -> bool:
        trial = None
        try:
            trial = make_trial()
            if self.error:
                self.work += 20 + trial.size
            verdict = self.test(trial)
        except Untestable:
            return False
        except HypothesisException:
            raise
        except (Exception, SystemExit) as error:
            # Shrinking must not slip from one fault into another.
            if self.error and _fault(error) != _fault(self.error):
                return False
            self.error, self.trial = error, trial
            return True
        if not self.error:
            self.verdicts[verdict] += 1
        return False


def _fault(error: BaseException) -> object:
    """Equal for two errors with one cause."""
    if isinstance(error, Broken):
        return str(error)
    frames = traceback.walk_tb(error.__traceback__)
    return type(error), [(frame.f_code, line) for frame, line in frames]
