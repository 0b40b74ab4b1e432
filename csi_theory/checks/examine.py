"""Run the checks and the measurements on one rule."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import dropwhile

from csi_theory.checks.faults import explain
from csi_theory.checks.measure import Measurement, measure
from csi_theory.checks.properties import CHECKS
from csi_theory.checks.report import RuleReport
from csi_theory.checks.scope import Scope
from csi_theory.checks.search import SHOWN_FIRST, Outcome, filter_warnings, run_check
from csi_theory.checks.trial import SampledTrial
from csi_theory.core.contract import Rule, Task, asks_in_turn, defines, require_rule
from csi_theory.core.sizes import dimensions
from csi_theory.core.strategies import STRATEGIES, offers_several_cuts
from csi_theory.datasets.contradictions import check_rows
from csi_theory.errors import InputError


@contextmanager
def _long_integers() -> Iterator[None]:
    """A label may be a number of any length."""
    limit = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(0)
    try:
        yield
    finally:
        sys.set_int_max_str_digits(limit)


@_long_integers()
def examine(
    task: Task,
    rule: Rule,
    scope: Scope,
    only: str | Sequence[str],
    replay: Callable[[str], str],
) -> RuleReport:
    """Run the checks in `only`, or else all of them."""
    require_rule(rule)
    names = [only] if isinstance(only, str) else list(only or CHECKS)
    report = RuleReport(type(task).__name__, type(rule).__name__, scope, replay)
    for name in names:
        if name not in CHECKS:
            raise InputError(f"there is no check {name!r}; use {', '.join(CHECKS)}")
    on_rows = _exact_on_rows(report, task, rule) if scope.labelled else None
    if report.rows:  # a wrong row would fail the other checks too
        scope = replace(scope, suspects=report.rows.suspects)
    for name in names:
        if report.endless:
            outcome = Outcome(name, "skipped", "the rule never stops asking")
        elif name == "exact" and on_rows and (on_rows.failed or not defines(task, "solve")):
            outcome = on_rows
        else:
            outcome = run_check(CHECKS[name], task, rule, scope)
        report.outcomes.append(outcome)
    if "honest" in names and not report.endless:
        report.warnings += filter_warnings(task, rule, scope)
    return report


def _exact_on_rows(report: RuleReport, task: Task, rule: Rule) -> Outcome:
    """On every row of the labelled file, and not on a sample."""
    try:
        rows = report.rows = check_rows(task, rule, report.scope.labelled)
    except (Exception, SystemExit) as error:
        return Outcome("exact", "failed", explain(error))
    if reason := CHECKS["exact"].why_skipped(task, rule):
        contradicted = f", and contradicts {len(rows.wrong):,} rows" if rows.wrong else ""
        return Outcome("exact", "skipped", reason + contradicted)
    if not rows.accepted:
        return Outcome("exact", "skipped", "the rule composed no row from other rows")
    if not rows.wrong:
        return Outcome("exact", "passed", CHECKS["exact"].claim, rows.accepted)
    item, composition = rows.wrong[0]
    detail = (
        f"the rule contradicts line {item.line} of {item.file}, and no few rows explain its"
        " contradictions, so the rule is probably wrong"
    )
    shown = dict(zip(SHOWN_FIRST, map(repr, [*composition, item.label]), strict=True))
    if rows.suspects:
        detail = (
            f"the labels on {rows.suspect_lines()} explain the contradictions: either they are"
            " wrong, or the rule misses a case that they show"
        )
        for text in map(task.write_problem, [item.problem, *composition.parts]):
            if row := rows.suspects.get(text):
                shown["suspect"] = f"line {row.line} labels {row.problem!r} as {row.label!r}"
    return Outcome("exact", "failed", detail, rows.accepted, max(dimensions(item.size)), shown)


@_long_integers()
def add_rates(report: RuleReport, task: Task, rule: Rule, recut: Rule | None = None) -> None:
    """Measure each strategy that applies. `recut` is the same rule with random cuts."""

    def add(strategy: str, rule: Rule) -> None:
        try:
            report.rates[strategy] = measure(task, STRATEGIES[strategy](rule), report.scope)
        except (Exception, SystemExit) as error:
            if strategy == "filtered" and not report.failed:
                report.outcomes.append(Outcome("measure", "failed", explain(error)))
            report.warnings.append(f"the {strategy} rule cannot be measured: {explain(error)}")

    if report.endless or report.scope.problems is not None or not defines(task, "solve"):
        return
    add("filtered", rule)
    if not (rows := report.rates.get("filtered")):
        return
    report.warnings += _warnings([row for row in rows if row.trials])
    if unknown := [row.size for row in rows if row.occurred.total() < report.scope.trials]:
        report.notes.append(f"Labels that solve does not know are left out, at {_sizes(unknown)}.")
    if asks_in_turn(rule):
        report.notes.append("The rule defines compose, so there is no separate filter to drop.")
    elif defines(rule, "accept"):
        add("unfiltered", rule)
    else:
        report.rates["unfiltered"] = rows
        report.notes.append("The rule has no filter, so its unfiltered rates are the same.")
    if _has_several_cuts(task, recut or rule, report.scope):
        add("agreement", recut or rule)
        cuts = "random cuts" if recut else "cuts"
        report.notes.append(f"Agreement keeps what two {cuts} label alike, in place of accept.")
    else:
        report.notes.append("The rule offers one cut, so there is no agreement to measure.")


def _has_several_cuts(task: Task, rule: Rule, scope: Scope) -> bool:
    for size in scope.measured:
        rng = scope.uniform(size)
        trials = [SampledTrial(task, rule, size, rng) for _ in range(10)]
        try:
            if offers_several_cuts(trials[0].rule, [trial.problem for trial in trials], rng):
                return True
        except Exception:  # measuring will say why
            return True
    return False


def _warnings(rows: Sequence[Measurement]) -> Iterator[str]:
    for row in rows:
        if blocked := row.blocked():
            names = ", ".join(map(repr, sorted(blocked[:5])))
            more = f" and {len(blocked) - 5} more" if len(blocked) > 5 else ""
            share = sum(row.occurred[answer] for answer in blocked) / row.trials
            yield (
                f"at size {row.size} the filter never let through the labels {names}{more},"
                f" which {share:.1%} of the problems have; training would not see them there"
            )
    # A filter may well accept nothing while its parts are single symbols.
    from_first_accepted = dropwhile(lambda row: not row.accepted, rows)
    if empty := [row.size for row in from_first_accepted if not row.accepted]:
        yield f"nothing was accepted at {_sizes(empty)}, so training would stop there"
    if missized := [row.size for row in rows if row.missized]:
        yield f"at {_sizes(missized)}, sample gave problems whose Task.size is another"


def _sizes(sizes: Sequence[int]) -> str:
    return f"sizes {', '.join(map(str, sizes))}" if len(sizes) > 1 else f"size {sizes[0]}"
