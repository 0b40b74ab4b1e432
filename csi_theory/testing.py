"""The checks of `csi check` as a library, for your own test suite."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from csi_theory.checks.properties import CHECKS
from csi_theory.checks.report import failures
from csi_theory.checks.search import Outcome, require_contract, run_check
from csi_theory.checks.trial import TRIALS, Scope
from csi_theory.core.contract import Rule, Task
from csi_theory.errors import InputError

__all__ = ["check_rule", "parametrize_with_checks"]


def check_rule(
    task: Task,
    rule: Rule,
    *,
    sizes: Sequence[int] | None = None,
    trials: int = TRIALS,
    seed: int = 0,
    only: str | None = None,
) -> None:
    """Run every check, or `only` one; raise AssertionError with the shrunk counterexamples.

    >>> from csi_theory.tasks import Addition, Blocks
    >>> check_rule(Addition(), Blocks(parts=3), sizes=range(2, 9), trials=100)
    """
    __tracebackhide__ = True
    if only is not None and only not in CHECKS:
        raise InputError(f"there is no check {only!r}; use {', '.join(CHECKS)}")
    require_contract(task, rule)
    scope = Scope.of(task, sizes, trials, seed)

    def replay(outcome: Outcome) -> str:
        again = list(outcome.replay_sizes)
        span = range(again[0], again[-1] + 1)
        return (
            f"check_rule(task, rule, only={outcome.check!r},"
            f" sizes={span if len(span) == len(again) > 1 else again}, {trials=}, {seed=})"
        )

    outcomes = [run_check(CHECKS[name], task, rule, scope) for name in ([only] if only else CHECKS)]
    if blocks := failures(outcomes, replay):
        title = f"{type(rule).__name__} on {type(task).__name__}"
        raise AssertionError("\n\n".join([title, *map("\n".join, blocks)]))


def parametrize_with_checks(
    pairs: Iterable[tuple[Task, Rule]],
    *,
    sizes: Sequence[int] | None = None,
    trials: int = TRIALS,
    seed: int = 0,
) -> Any:
    """A pytest mark that gives a test `task`, `rule` and `check`, once for each check that applies.

    @parametrize_with_checks([(Reverse(), Halves())])
    def test_rule(task, rule, check):
        check(task, rule)
    """
    import pytest

    cases = []
    for task, rule in pairs:
        require_contract(task, rule)
        cases += [
            pytest.param(
                task,
                rule,
                partial(check_rule, sizes=sizes, trials=trials, seed=seed, only=name),
                id=f"{type(task).__name__}-{type(rule).__name__}-{name}",
            )
            for name, check in CHECKS.items()
            if not check.excuse(rule)
        ]
    if not cases:
        raise InputError("give at least one (task, rule) pair, or nothing would be tested")
    return pytest.mark.parametrize(("task", "rule", "check"), cases)
