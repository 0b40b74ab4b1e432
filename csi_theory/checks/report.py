"""All that `csi check` finds out about one rule, as text or as JSON."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import dropwhile
from typing import Any

from csi_theory.checks.faults import explain
from csi_theory.checks.measure import CONFIDENCE, Measurement, Rate, measure
from csi_theory.checks.properties import CHECKS
from csi_theory.checks.scope import Scope
from csi_theory.checks.search import STORY, Outcome, filter_warnings, require_contract, run_checks
from csi_theory.checks.trial import SampledTrial
from csi_theory.core.contract import Rule, Task, asks_in_turn, defines
from csi_theory.core.sizes import dimensions
from csi_theory.core.strategies import STRATEGIES, offers_several_cuts
from csi_theory.datasets.contradictions import RowCheck, check_rows
from csi_theory.datasets.items import Items
from csi_theory.tables import aligned

Replay = Callable[[str, str], str]  # from the names of a rule and a check, the command to run


@dataclass
class Report:
    task: str
    rule: str
    scope: Scope
    outcomes: list[Outcome]
    rates: dict[str, list[Measurement]] = field(default_factory=dict)  # by strategy
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    rows: RowCheck | None = None  # of a labelled file
    caveat: str = ""  # follows the verdict, and qualifies it

    @property
    def holds(self) -> bool:
        return not any(outcome.failed for outcome in self.outcomes)


def examine(
    task: Task, rule: Rule, scope: Scope, only: Sequence[str] = (), recut: Rule | None = None
) -> Report:
    """Run the checks in `only`, or else all of them and the measurements.

    `recut` is the same rule with random cuts, to measure agreement with.
    """
    require_contract(task, rule, sampled=scope.problems is None)
    report = Report(type(task).__name__, type(rule).__name__, scope, [])
    names = list(only or CHECKS)
    if scope.labelled:
        exact = _exact_on_rows(report, task, rule, scope.labelled)
        if "exact" in names:
            names.remove("exact")
            report.outcomes.append(exact)
        if report.rows:  # a wrong row would fail the other checks too
            scope = replace(scope, suspects=report.rows.suspects)
    elif not defines(task, "solve"):
        report.caveat = "There are no true labels, so the checks that need them were skipped."
    report.outcomes += run_checks(names, task, rule, scope)
    if only or any(outcome.endless for outcome in report.outcomes):
        return report
    report.warnings += filter_warnings(task, rule, scope)
    if scope.problems is None and defines(task, "solve"):
        _add_rates(report, task, rule, recut)
    return report


def _exact_on_rows(report: Report, task: Task, rule: Rule, items: Items) -> Outcome:
    """On every row of a file, and not on a sample."""
    try:
        rows = report.rows = check_rows(task, rule, items)
    except (Exception, SystemExit) as error:
        return Outcome("exact", "failed", explain(error))
    check = CHECKS["exact"]
    if excuse := check.excuse(task, rule):
        if rows.wrong:
            report.caveat = f"It sets exact = False, and contradicts {len(rows.wrong):,} rows."
        return Outcome("exact", "skipped", excuse)
    if not rows.accepted:
        return Outcome("exact", "skipped", "the rule composed no row from other rows")
    if not rows.wrong:
        return Outcome("exact", "passed", check.claim, rows.accepted)
    item, composition = rows.wrong[0]
    detail = (
        f"the rule contradicts line {item.line} of the labelled file, and no few rows explain its"
        " contradictions, so the rule is probably wrong"
    )
    story = dict(zip(STORY, map(repr, [*composition, item.label]), strict=True))
    if rows.suspects:
        report.caveat = "The failure of exact seems due to the labelled file, not the rule."
        detail = (
            f"the labels on {rows.suspect_lines()} of the labelled file explain the"
            " contradictions, so they are probably wrong; csi run leaves them out"
        )
        for text in map(task.write_problem, [item.problem, *composition.parts]):
            if row := rows.suspects.get(text):
                story["suspect"] = f"line {row.line} labels {row.problem!r} as {row.label!r}"
    return Outcome("exact", "failed", detail, rows.accepted, max(dimensions(item.size)), story)


def _add_rates(report: Report, task: Task, rule: Rule, recut: Rule | None) -> None:
    def add(strategy: str, rule: Rule) -> None:
        try:
            report.rates[strategy] = measure(task, STRATEGIES[strategy](rule), report.scope)
        except (Exception, SystemExit) as error:
            if strategy == "filtered" and report.holds:
                report.outcomes.append(Outcome("measure", "failed", explain(error)))
            report.warnings.append(f"the {strategy} rule cannot be measured: {explain(error)}")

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
    if barren := [row.size for row in from_first_accepted if not row.accepted]:
        yield f"nothing was accepted at {_sizes(barren)}, so training would stop there"
    if missized := [row.size for row in rows if row.missized]:
        yield f"at {_sizes(missized)}, sample gave problems whose Task.size is another"


def _sizes(sizes: Sequence[int]) -> str:
    return f"sizes {', '.join(map(str, sizes))}" if len(sizes) > 1 else f"size {sizes[0]}"


def as_json(report: Report, replay: Replay) -> dict[str, Any]:
    def rate(rate: Rate) -> dict[str, Any]:
        value = rate.hits / rate.total if rate.total else None
        return {"count": rate.hits, "of": rate.total, "rate": value, "interval": rate.interval}

    def counts(rows: RowCheck) -> dict[str, Any]:
        lines = sorted(item.line for item in rows.suspects.values())
        return vars(rows) | {"wrong": len(rows.wrong), "suspects": lines}

    return {
        "task": report.task,
        "rule": report.rule,
        "holds": report.holds,
        "labelled": report.rows and counts(report.rows),
        "checks": [
            {
                "name": outcome.check,
                "status": outcome.status,
                "detail": outcome.detail,
                "trials": outcome.trials,
                "size": outcome.size,
                "counterexample": outcome.counterexample or None,
                "replay": replay(report.rule, outcome.check) if outcome.failed else None,
            }
            for outcome in report.outcomes
        ],
        "rates": {
            strategy: [
                {"size": row.size, "acceptance": rate(row.acceptance), "xi": rate(row.xi)}
                for row in rows
            ]
            for strategy, rows in report.rates.items()
        },
        "notes": report.notes,
        "warnings": report.warnings,
    }


def as_text(report: Report, replay: Replay) -> str:
    scope = report.scope
    failed = [outcome.check for outcome in report.outcomes if outcome.failed]
    verdict = f"fails: {', '.join(failed)}" if failed else "holds in every trial"
    if report.caveat and not failed:
        verdict = "fails no check"
    setting = f"{report.task}, sizes {scope.sizes[0]}..{scope.sizes[-1]}, seed {scope.seed}"
    blocks = [[f"{report.rule} {verdict} ({setting}). {report.caveat}".rstrip()]]
    blocks += failures(report.outcomes, partial(replay, report.rule))
    blocks.append([f"warning: {warning}" for warning in report.warnings])
    if rows := report.rows:
        atoms = f" Atoms, which are their own only part: {rows.atoms:,}." if rows.atoms else ""
        blocks.append([f"{rows}.{atoms}"])
    checks = [_check_row(outcome, report.outcomes) for outcome in report.outcomes]
    blocks.append(_table([("check", "result", "trials", ""), *checks]))
    if report.rates:
        title = (
            f"Rates on true labels, {scope.trials:,} problems a size, with exact {CONFIDENCE:.0%}"
            " intervals. xi is the error among those accepted."
        )
        cells = [
            (strategy, str(row.size), _cell(row.acceptance), _cell(row.xi))
            for strategy, rows in report.rates.items()
            if strategy == "filtered" or rows is not report.rates["filtered"]
            for row in rows
        ]
        blocks.append([title, *_table([("strategy", "size", "acceptance", "xi"), *cells])])
    blocks.append(report.notes)
    return "\n\n".join("\n".join(block) for block in blocks if block)


def failures(outcomes: Sequence[Outcome], replay: Callable[[str], str]) -> list[list[str]]:
    """A block of lines for each failure. One exception may fail many checks; it is told once."""
    blocks: dict[str, list[str]] = {}
    for outcome in outcomes:
        if outcome.failed and outcome.detail not in blocks:
            lines = [f"{outcome.check} failed: {outcome.detail}"]
            if outcome.counterexample:
                how = "shrunk to" if outcome.shrunk else "found at"
                lines.append(f"  {how} size {outcome.size}:")
                lines += [f"  {line}" for line in _table([*outcome.counterexample.items()])]
            lines.append(f"  replay: {replay(outcome.check)}")
            blocks[outcome.detail] = lines
    return list(blocks.values())


def _check_row(outcome: Outcome, outcomes: Sequence[Outcome]) -> tuple[str, ...]:
    trials = f"{outcome.trials:,}" if outcome.trials else ""
    if not outcome.failed:
        return outcome.check, outcome.status, trials, outcome.detail
    first = next(other for other in outcomes if other.detail == outcome.detail)
    why = "see above" if first is outcome else f"for the same reason as {first.check}"
    return outcome.check, "FAILED", trials, why


def _cell(rate: Rate) -> str:
    if not rate.total:
        return "-"
    low, high = rate.interval
    outwards = f"[{math.floor(low * 1e4) / 1e4:.4f}, {math.ceil(high * 1e4) / 1e4:.4f}]"
    return f"{rate.hits / rate.total:.4f} {outwards}"


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    return ["  " + line for line in aligned(rows, "<" * len(rows[0]))]
