"""All that `check` finds out, as text, as JSON and as rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from csi_theory.checks.measure import Measurement, Rate
from csi_theory.checks.scope import Scope
from csi_theory.checks.search import Outcome
from csi_theory.core.intervals import CONFIDENCE
from csi_theory.datasets.contradictions import RowCheck
from csi_theory.result import Result
from csi_theory.tables import aligned


@dataclass
class RuleReport:
    task: str
    rule: str
    scope: Scope
    replay: Callable[[str], str]  # from the name of a check, how to run it again
    outcomes: list[Outcome] = field(default_factory=list)
    rates: dict[str, list[Measurement]] = field(default_factory=dict)  # by strategy
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    rows: RowCheck | None = None  # of a labelled file

    @property
    def failed(self) -> list[str]:
        return [outcome.check for outcome in self.outcomes if outcome.failed]

    @property
    def endless(self) -> bool:
        return any(outcome.endless for outcome in self.outcomes)

    @property
    def exact(self) -> Outcome:
        left_out = Outcome("exact", "skipped", "that check was not asked for")
        return next((each for each in self.outcomes if each.check == "exact"), left_out)

    @property
    def holds(self) -> bool | None:
        if self.failed:
            return False
        return True if self.exact.status == "passed" else None

    def verdict(self) -> str:
        sizes = self.scope.sizes
        setting = f"({self.task}, sizes {sizes[0]}..{sizes[-1]}, seed {self.scope.seed})"
        if self.failed:
            return f"{self.rule} fails: {', '.join(self.failed)} {setting}."
        if self.holds:
            return f"{self.rule} holds in every trial {setting}."
        untested = f"Its exactness was not tested: {self.exact.detail}."
        return f"{self.rule} fails no check {setting}. {untested}"

    def failures(self) -> list[str]:
        """A passage for each failure. One exception may fail many checks; it is told once."""
        passages: dict[str, str] = {}
        for outcome in self.outcomes:
            if outcome.failed:
                lines = [f"{outcome.check} failed: {outcome.detail}"]
                if outcome.counterexample:
                    how = "shrunk to" if outcome.shrunk else "found at"
                    lines.append(f"  {how} size {outcome.size}:")
                    lines.append(_table([*outcome.counterexample.items()], indent=4))
                lines.append(f"  replay: {self.replay(outcome.check)}")
                passages.setdefault(outcome.detail, "\n".join(lines))
        return list(passages.values())

    def __str__(self) -> str:
        passages = [self.verdict(), *self.failures()]
        passages.append("\n".join(f"warning: {warning}" for warning in self.warnings))
        if rows := self.rows:
            atoms = f" Atoms, which are their own only part: {rows.atoms:,}." if rows.atoms else ""
            passages.append(f"{rows}.{atoms}")
        passages.append(_table([("check", "result", "trials", ""), *map(self._row, self.outcomes)]))
        if self.rates:
            cells = [
                (strategy, str(row.size), _cell(row.acceptance), _cell(row.xi))
                for strategy, rows in self.rates.items()
                if strategy == "filtered" or rows is not self.rates["filtered"]
                for row in rows
            ]
            passages.append(
                f"Rates on true labels, {self.scope.trials:,} problems a size, with exact"
                f" {CONFIDENCE:.0%} intervals. xi is the error among those accepted.\n"
                + _table([("strategy", "size", "acceptance", "xi"), *cells])
            )
        passages.append("\n".join(self.notes))
        return "\n\n".join(passage for passage in passages if passage)

    def _row(self, outcome: Outcome) -> tuple[str, ...]:
        trials = f"{outcome.trials:,}" if outcome.trials else ""
        if not outcome.failed:
            return outcome.check, outcome.status, trials, outcome.detail
        first = next(other for other in self.outcomes if other.detail == outcome.detail)
        why = "see above" if first is outcome else f"for the same reason as {first.check}"
        return outcome.check, "FAILED", trials, why

    def to_dict(self) -> dict[str, Any]:
        labelled = None
        if rows := self.rows:
            lines = sorted(item.line for item in rows.suspects.values())
            labelled = vars(rows) | {"wrong": len(rows.wrong), "suspects": lines}
        return {
            "task": self.task,
            "rule": self.rule,
            "holds": self.holds,
            "labelled": labelled,
            "checks": [
                {
                    "name": outcome.check,
                    "status": outcome.status,
                    "detail": outcome.detail,
                    "trials": outcome.trials,
                    "size": outcome.size,
                    "counterexample": outcome.counterexample or None,
                    "replay": self.replay(outcome.check) if outcome.failed else None,
                }
                for outcome in self.outcomes
            ],
            "rates": {
                strategy: [row.to_dict() for row in rows] for strategy, rows in self.rates.items()
            },
            "notes": self.notes,
            "warnings": self.warnings,
        }


@dataclass(repr=False)
class CheckResult(Result):
    """A report on each rule of a target."""

    target: str
    scope: Scope
    reports: list[RuleReport]

    @property
    def holds(self) -> bool | None:
        """False if a check fails, None if some rule's exactness was not tested, and else True."""
        verdicts = [report.holds for report in self.reports]
        if False in verdicts:
            return False
        return None if None in verdicts else True

    @property
    def exit_status(self) -> int:
        return 1 if self.holds is False else 0

    def __str__(self) -> str:
        failing_first = sorted(self.reports, key=lambda report: not report.failed)
        return "\n\n\n".join(map(str, failing_first))

    def headline(self) -> str:
        passages = [[each.verdict(), *each.failures(), *each.warnings] for each in self.reports]
        return "\n\n".join(map("\n\n".join, passages))

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"rule": report.rule} | {key: vars(outcome)[key] for key in _COLUMNS}
            for report in self.reports
            for outcome in report.outcomes
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "holds": self.holds,
            "sizes": [self.scope.sizes[0], self.scope.sizes[-1]],
            "trials": self.scope.trials,
            "seed": self.scope.seed,
            "confidence": CONFIDENCE,
            "rules": [report.to_dict() for report in self.reports],
        }


_COLUMNS = ("check", "status", "trials", "detail")


def _cell(rate: Rate) -> str:
    if not rate.total:
        return "-"
    low, high = rate.interval
    outwards = f"[{math.floor(low * 1e4) / 1e4:.4f}, {math.ceil(high * 1e4) / 1e4:.4f}]"
    return f"{rate.hits / rate.total:.4f} {outwards}"


def _table(rows: Sequence[Sequence[str]], indent: int = 2) -> str:
    return "\n".join(" " * indent + line for line in aligned(rows, "<" * len(rows[0])))
