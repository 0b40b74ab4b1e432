"""Run one check from the smallest size up, and shrink its first failure."""

import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from csi_theory.checks.faults import Broken, explain
from csi_theory.checks.properties import Check
from csi_theory.checks.tape import Draws, Overrun, Tape, shrink
from csi_theory.checks.trial import Scope, Trial, smallest
from csi_theory.core.contract import Rule, Task, require_rule, require_task

STORY = ("problem", "parts", "their labels", "composed label", "true label")


@dataclass(frozen=True)
class Outcome:
    check: str
    status: Literal["passed", "failed", "skipped"]
    detail: str
    trials: int = 0  # those that tested something
    size: int | None = None  # of the counterexample
    counterexample: dict[str, str] = field(default_factory=dict)
    replay_sizes: Sequence[int] = ()

    def describe_failure(self) -> list[str]:
        width = max(map(len, self.counterexample), default=0)
        lines = [f"{self.check} failed: {self.detail}"]
        if self.counterexample:
            lines.append(f"  shrunk to size {self.size}:")
        return lines + [f"    {k:{width}}  {v}" for k, v in self.counterexample.items()]


def require_contract(task: Task, rule: Rule) -> None:
    require_task(task)
    require_rule(rule)


def run_check(check: Check, task: Task, rule: Rule, scope: Scope) -> Outcome:
    if excuse := check.excuse(rule):
        return Outcome(check.name, "skipped", excuse)

    def attempt(test: Callable[[Trial], bool], size: int, rng: Tape) -> bool | _Failure:
        trial = None
        try:
            return test(trial := Trial(task, rule, size, rng))
        except (Exception, SystemExit) as error:
            return _Failure(error, size, list(rng.draws), trial)

    if check.witness:
        for count, (size, rng) in enumerate(scope.walk(check.thorough), start=1):
            if attempt(check.witness, size, rng) is True:
                return Outcome(check.name, "passed", check.claim, count)

    tested = 0
    for size, rng in scope.walk(check.thorough):
        result = attempt(check.holds, size, rng)
        if isinstance(result, _Failure):
            least = _shrunk(result, smallest(task), lambda n, r: attempt(check.holds, n, r))
            again = scope.sizes if check.witness else [size]
            return Outcome(
                check.name, "failed", least.reason, tested + 1, least.size, least.story(), again
            )
        tested += result
    if not tested:
        return Outcome(check.name, "failed", check.if_untested, replay_sizes=scope.sizes)
    return Outcome(check.name, "passed", check.claim, tested)


@dataclass
class _Failure:
    error: BaseException
    size: int
    draws: Draws
    trial: Trial | None

    @property
    def reason(self) -> str:
        return explain(self.error)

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
        for step in ("truth", "composed") if "problem" in self.trial.shown else ():
            with suppress(Exception, SystemExit, Overrun):
                getattr(self.trial, step)
        shown = self.trial.shown
        return {name: shown[name] for name in STORY if name in shown} | shown


def _shrunk(
    failure: _Failure, least: int, attempt: Callable[[int, Tape], bool | _Failure]
) -> _Failure:
    def fails(size: int, rng: Tape) -> bool:
        nonlocal failure
        result = attempt(size, rng)
        if isinstance(result, _Failure) and result.kind == failure.kind:
            failure = result
            return True
        return False

    shrink(failure.size, failure.draws, least, fails)
    return failure
