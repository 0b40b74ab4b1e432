"""The checks of `csi check` as a library, and a task as a Hypothesis strategy."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from hypothesis import settings
from hypothesis import strategies as st

from csi_theory.checks.engine import drawn
from csi_theory.checks.examine import examine
from csi_theory.checks.properties import CHECKS
from csi_theory.checks.scope import MOST_TRIALS, Scope, Sizes, read_sizes
from csi_theory.checks.trial import sample_shape
from csi_theory.core.contract import L, P, Rule, Task, require_rule, require_task
from csi_theory.errors import InputError
from csi_theory.log import logger

__all__ = ["check_rule", "parametrize_with_checks", "problems"]


def check_rule(
    task: Task[P, L],
    rule: Rule[P, L],
    *,
    problems: st.SearchStrategy[P] | Iterable[P] | None = None,
    sizes: Sizes = None,
    trials: int | None = None,
    seed: int = 0,
    only: str | None = None,
) -> None:
    """Run the checks of `csi check` inside a test of your own.

    It logs a warning if exactness was not tested, or if the filter rejects every wrong label.

    Args:
        task: gives the true labels. With `problems` it needs no `sample`, and without `solve` only
            the checks that need no label run.
        rule: the rule to test.
        problems: a Hypothesis strategy or a list of problems, in place of `task.sample`.
        sizes: as "2..8" or range(2, 9). By default 2..64, or any size that `problems` gives.
        trials: seeded trials at each measured size; Hypothesis draws a tenth as many examples. By
            default, ten times the `max_examples` of the current Hypothesis profile.
        seed: decides every trial.
        only: the name of one check to run, such as "exact".

    Returns:
        None, if no check fails.

    Raises:
        AssertionError: a check fails; the message has the shrunk counterexamples.
        InputError: an argument cannot be used, or nothing could be tested.

    >>> from csi_theory.tasks import Addition, Blocks, Sum
    >>> check_rule(Addition(), Blocks(parts=3), sizes="2..8", trials=50)
    >>> check_rule(Addition(), Blocks(), problems=[Sum("12", "34"), Sum("50", "71")])
    """
    __tracebackhide__ = True
    require_task(task, ("sample",) if problems is None else ())
    if trials is None:
        trials = min(10 * settings().max_examples, MOST_TRIALS)
    scope = Scope.of(task, sizes, trials, seed, _listed(problems))
    keywords = [f"{key}={value!r}" for key, value in scope.arguments(sizes).items()]
    given = ", ".join(keywords if problems is None else ["problems=problems", *keywords])
    replay = "check_rule(task, rule, only={!r}, " + given + ")"
    report = examine(task, rule, scope, only or (), replay.format)
    if report.failed:
        raise AssertionError("\n\n".join([report.verdict(), *report.failures()]))
    if only is None and all(outcome.status == "skipped" for outcome in report.outcomes):
        least, most = scope.sizes[0], scope.sizes[-1]
        raise InputError(f"no problem has a size in {least}..{most}, so nothing was tested")
    if only in (None, "exact") and not report.holds:
        logger.warning(report.verdict())
    for warning in report.warnings:
        logger.warning(f"{report.rule} on {report.task}: {warning}")


def parametrize_with_checks(
    pairs: Iterable[tuple[Task, Rule]],
    *,
    problems: st.SearchStrategy[Any] | Iterable[Any] | None = None,
    sizes: Sizes = None,
    trials: int | None = None,
    seed: int = 0,
) -> Any:
    """A pytest mark that gives a test `task`, `rule` and `check`, once for each check that applies.

    Args:
        pairs: each a task and a rule.
        problems: a Hypothesis strategy or a list of problems, for all pairs.
        sizes: as "2..8" or range(2, 9).
        trials: how many, as in `check_rule`.
        seed: decides every trial.

    Returns:
        The mark, with which to decorate the test.

    Raises:
        InputError: there is no pair, a task or rule lacks a method, or `problems` is empty.

    >>> from csi_theory.tasks import Addition, Carry
    >>> @parametrize_with_checks([(Addition(), Carry())], sizes="2..8")
    ... def test_rule(task, rule, check):
    ...     check(task, rule)
    """
    import pytest

    check = partial(check_rule, problems=_listed(problems), sizes=sizes, trials=trials, seed=seed)
    cases = []
    for task, rule in pairs:
        require_task(task, ("sample",) if problems is None else ())
        require_rule(rule)
        for name in CHECKS:
            if not CHECKS[name].why_skipped(task, rule):
                case = f"{type(task).__name__}-{type(rule).__name__}-{name}"
                cases.append(pytest.param(task, rule, partial(check, only=name), id=case))
    if not cases:
        raise InputError("give at least one (task, rule) pair, or nothing would be tested")
    return pytest.mark.parametrize(("task", "rule", "check"), cases)


def problems(task: Task[P, L], sizes: Sizes = None) -> st.SearchStrategy[P]:
    """A task's problems as a Hypothesis strategy. They shrink in size, then symbol by symbol.

    Args:
        task: its `sample` is given a random generator whose numbers Hypothesis draws.
        sizes: as "2..8" or range(2, 9); by default 2..64.

    Returns:
        The strategy.

    Raises:
        InputError: the task has no `sample`, or the sizes cannot be read.

    >>> from hypothesis import given, settings
    >>> from csi_theory.tasks import Addition
    >>> @settings(max_examples=10, database=None)
    ... @given(problems(Addition(), "2..8"))
    ... def test_commutes(x):
    ...     assert Addition().solve(x) == Addition().solve(x._replace(a=x.b, b=x.a))
    >>> test_commutes()
    """
    require_task(task, ("sample",))
    chosen = st.sampled_from(read_sizes(task, sizes, least=1))

    @st.composite
    def sampled(draw: st.DrawFn) -> P:
        size, rng = draw(chosen), drawn(draw)
        return task.sample(sample_shape(task, size, rng), rng)

    return sampled()


def _listed(problems: Any) -> Any:
    if problems is None or isinstance(problems, st.SearchStrategy):
        return problems
    if isinstance(problems, str | Mapping) or not isinstance(problems, Iterable):
        raise InputError(f"problems must be a Hypothesis strategy or a list, not {problems!r:.60}")
    listed = list(problems)
    if not listed:
        raise InputError("problems is empty, so nothing would be tested")
    return listed
