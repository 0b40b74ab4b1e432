"""All that `csi check` finds out about one rule, as text or as JSON."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile
from typing import Any

from csi_theory.checks.faults import explain
from csi_theory.checks.measure import CONFIDENCE, Measurement, Rate, measure
from csi_theory.checks.properties import CHECKS
from csi_theory.checks.scope import Scope
from csi_theory.checks.search import Outcome, filter_warnings, require_contract, run_checks
from csi_theory.checks.trial import Sampled
from csi_theory.core.contract import Rule, Task, asks_in_turn, defines
from csi_theory.core.sizes import dimensions
from csi_theory.core.strategies import STRATEGIES, offers_several_cuts
from csi_theory.datasets.contradictions import RowCheck, check_rows
from csi_theory.datasets.items import Items
from csi_theory.tables import aligned

Replay = Callable[[Outcome], str]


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

    @property
    def holds(self) -> bool:
        return all(outcome.status != "failed" for outcome in self.outcomes)


def examine(
    task: Task, rule: Rule, scope: Scope, only: Sequence[str] = (), recut: Rule | None = None
) -> Report:
    """Run the checks in `only`, or else all of them and the measurements.

    `recut` is the same rule with random cuts, to measure agreement with.
    """
    require_contract(task, rule, sampled=scope.problems is None)
    report, names = Report(type(task).__name__, type(rule).__name__, scope, []), [*(only or CHECKS)]
    if scope.labelled is not None and "exact" in names:  # on every row, and not on a sample
        names = [name for name in names if name != "exact"]
        report.outcomes.append(_exact_on_rows(report, task, rule, scope.labelled))
    report.outcomes += run_checks(names, task, rule, scope)
    if only or any(outcome.endless for outcome in report.outcomes):
        return report
    report.warnings += filter_warnings(task, rule, scope)
    if scope.problems is None:
        _add_rates(report, task, rule, recut)
    return report


def _exact_on_rows(report: Report, task: Task, rule: Rule, items: Items) -> Outcome:
    try:
        rows = report.rows = check_rows(task, rule, items, report.scope.seed)
    except (Exception, SystemExit) as error:
        return Outcome("exact", "failed", explain(error))
    check = CHECKS["exact"]
    if excuse := check.excuse(task, rule):
        return Outcome("exact", "skipped", excuse)
    if not rows.accepted:
        return Outcome("exact", "skipped", "the rule composed no row from other rows")
    if not rows.wrong:
        return Outcome("exact", "passed", check.claim, rows.accepted)
    item, (x, parts, labels, label) = rows.wrong[0]
    story = {"problem": x, "parts": parts, "their labels": labels, "composed label": label}
    shown = {name: repr(value) for name, value in (story | {"true label": item.label}).items()}
    detail = (
        f"the rule contradicts line {item.line} of the labelled file; mend the rule or the rows"
    )
    return Outcome("exact", "failed", detail, rows.accepted, max(dimensions(item.size)), shown)


def _add_rates(report: Report, task: Task, rule: Rule, recut: Rule | None) -> None:
    def add(strategy: str, rule: Rule) -> None:
        try:
            report.rates[strategy] = measure(task, STRATEGIES[strategy](rule), report.scope)
        except (Exception, SystemExit) as error:
            if strategy == "filtered" and report.holds:
                report.outcomes.append(Outcome("measure", "failed", explain(error)))
            report.warnings.append(f"the {strategy} rule cannot be measured: {explain(error)}")

    add("filtered", rule)
    if (rows := report.rates.get("filtered")) is None:
        return
    report.warnings += _warnings([row for row in rows if row.trials])
    if unknown := [row.size for row in rows if row.unscored or row.trials < report.scope.trials]:
        report.notes.append(f"Labels that solve does not know are left out, at {_sizes(unknown)}.")
    if asks_in_turn(rule):
        report.notes.append("The rule defines compose, so there is no separate filter to drop.")
    elif defines(rule, "accept"):
        add("unfiltered", rule)
    else:
        report.rates["unfiltered"] = rows
        report.notes.append("The rule has no filter.")
    if _has_several_cuts(task, recut or rule, report.scope):
        add("agreement", recut or rule)
        drops = "" if asks_in_turn(rule) else "drops the filter and "
        cuts = "random cuts" if recut else "cuts"
        report.notes.append(f"Agreement {drops}keeps what two {cuts} label alike.")
    else:
        report.notes.append("The rule offers one cut, so there is no agreement to measure.")


def _has_several_cuts(task: Task, rule: Rule, scope: Scope) -> bool:
    for size in scope.measured:
        rng = scope.uniform(size)
        for trial in (Sampled(task, rule, size, rng) for _ in range(10)):
            try:
                if offers_several_cuts(trial.rule, [trial.problem], rng):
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
    if barren := [r.size for r in dropwhile(lambda r: not r.accepted, rows) if not r.accepted]:
        yield f"nothing was accepted at {_sizes(barren)}, so training would stop there"
    if missized := [row.size for row in rows if row.missized]:
        yield f"at {_sizes(missized)}, sample gave problems whose Task.size is another"


def _sizes(sizes: Sequence[int]) -> str:
    return f"size{'s' * (len(sizes) > 1)} {', '.join(map(str, sizes))}"


def as_json(report: Report, replay: Replay) -> dict[str, Any]:
    def rate(rate: Rate) -> dict[str, Any]:
        value = rate.hits / rate.total if rate.total else None
        return {"count": rate.hits, "of": rate.total, "rate": value, "interval": rate.interval}

    return {
        "task": report.task,
        "rule": report.rule,
        "holds": report.holds,
        "labelled": report.rows and vars(report.rows) | {"wrong": len(report.rows.wrong)},
        "checks": [
            {
                "name": outcome.check,
                "status": outcome.status,
                "detail": outcome.detail,
                "trials": outcome.trials,
                "size": outcome.size,
                "counterexample": outcome.counterexample or None,
                "replay": replay(outcome) if outcome.status == "failed" else None,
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
    sizes = f"{scope.sizes[0]}..{scope.sizes[-1]}"
    blocks = [[f"{report.rule} on {report.task}, sizes {sizes}, seed {scope.seed}"]]
    if report.rows:
        atoms = f" Atoms, which are their own only part: {report.rows.atoms:,}."
        blocks.append([f"{report.rows}.{atoms * bool(report.rows.atoms)}"])
    checks = [_check_row(outcome, report.outcomes) for outcome in report.outcomes]
    blocks.append(_table([("check", "result", "trials", ""), *checks]))
    blocks += failures(report.outcomes, replay)
    if report.rates:
        title = (
            f"On true labels, {scope.trials:,} problems a size, with exact {CONFIDENCE:.0%}"
            " intervals. xi is the error among those accepted."
        )
        rows = [
            (
                strategy if row is rows[0] else "",
                str(row.size),
                _cell(row.acceptance),
                _cell(row.xi),
            )
            for strategy, rows in report.rates.items()
            for row in rows
        ]
        blocks.append([title, *_table([("strategy", "size", "acceptance", "xi"), *rows])])
    blocks.append([*report.notes, *(f"warning: {warning}" for warning in report.warnings)])
    failed = [outcome.check for outcome in report.outcomes if outcome.status == "failed"]
    verdict = f"fails: {', '.join(failed)}" if failed else "holds in every trial"
    blocks.append([f"{report.rule} {verdict}."])
    return "\n\n".join("\n".join(block) for block in blocks if block)


def failures(outcomes: Sequence[Outcome], replay: Replay) -> list[list[str]]:
    """A block of lines for each failure. One exception may fail many checks; it is told once."""
    first: dict[str, Outcome] = {}
    for outcome in outcomes:
        if outcome.status == "failed":
            first.setdefault(outcome.detail, outcome)
    return [[*o.describe_failure(), f"  replay: {replay(o)}"] for o in first.values()]


def _check_row(outcome: Outcome, outcomes: Sequence[Outcome]) -> tuple[str, ...]:
    trials = f"{outcome.trials:,}" if outcome.trials else ""
    if outcome.status != "failed":
        return outcome.check, outcome.status, trials, outcome.detail
    first = next(other for other in outcomes if other.detail == outcome.detail)
    why = "see below" if first is outcome else f"for the same reason as {first.check}"
    return outcome.check, "FAILED", trials, why


def _cell(rate: Rate) -> str:
    if not rate.total:
        return "-"
    low, high = rate.interval
    outwards = f"[{math.floor(low * 1e4) / 1e4:.4f}, {math.ceil(high * 1e4) / 1e4:.4f}]"
    return f"{rate.hits / rate.total:.4f} {outwards}"


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    return ["  " + line for line in aligned(rows, "<" * len(rows[0]))]
