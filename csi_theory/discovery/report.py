"""What `discover` returns."""

from dataclasses import dataclass
from textwrap import fill
from typing import Any

from csi_theory.core.contract import Rule, Task
from csi_theory.core.intervals import CONFIDENCE, interval
from csi_theory.core.sizes import span
from csi_theory.discovery.audit import Verdict
from csi_theory.discovery.find import Finding
from csi_theory.discovery.seed import Seed
from csi_theory.result import Result

LEGEND = "x and y are the two parts, and L and R are their labels."
CAUTION = (
    "A rule found on small problems can fail on large ones: a digit sum modulo 100 looks like a"
    " plain sum until it reaches 100. Read the rule, and test it on any large labels that you have."
)


@dataclass(repr=False)
class Discovery(Result):
    """`task`, `rule` and `source` are None if no rule was found."""

    finding: Finding
    seed: Seed
    task: Task | None = None  # the given one, adapted if the rule needs that
    rule: Rule | None = None
    source: str | None = None
    out: str | None = None
    replaced: bool = False

    @property
    def exit_status(self) -> int:
        return 0 if self.rule else 1

    def rows(self) -> list[dict[str, Any]]:
        verdicts = [self.finding.found, *self.finding.runners_up]
        return [_describe(verdict) for verdict in verdicts if verdict]

    def to_dict(self) -> dict[str, Any]:
        finding, sizes = self.finding, span(self.seed.sizes)
        return {
            "found": finding.found is not None,
            "rule": finding.found and _describe(finding.found),
            "runners_up": [_describe(verdict) for verdict in finding.runners_up],
            "reason": finding.reason,
            "missing": finding.missing,
            "guessed_parts": finding.guessed,
            "confidence": CONFIDENCE,
            "caution": CAUTION if finding.found else None,
            "source": self.source,
            "out": self.out,
            "replaced": self.replaced,
            "seed_sizes": [sizes[0], sizes[-1]],
            "seed_model": self.seed.model is not None,
        }

    def headline(self) -> str:
        if not self.finding.found:
            return f"No rule was found: {self.finding.reason}."
        rule, sizes = _describe(self.finding.found), span(self.seed.sizes)
        wrong, rows, (low, high) = rule["error"].values()
        lines = [
            f"A rule was found. {LEGEND}",
            *(f"  {key:12}{rule[key]}" for key in ("split", "accept", "combine")),
            f"  acceptance  {rule['acceptance']:.3f} at sizes {sizes[0]}..{sizes[-1]}",
            f"  error       {wrong} of {rows:,} rows that the search"
            f" did not see ({CONFIDENCE:.0%} interval {low:g} to {high:.4f})",
        ]
        if self.finding.guessed:
            lines.append("The seed model labelled the parts of those rows.")
        return "\n".join([*lines, "", fill(CAUTION, 80)])

    def __str__(self) -> str:
        lines = [self.headline()]
        if self.finding.runners_up:
            lines.append("\nThe runners-up:" if self.rule else f"\nThese came nearest. {LEGEND}")
        for other in map(_describe, self.finding.runners_up):
            where = "" if other["accept"] == "True" else f", accepted if {other['accept']}"
            fate = other["refusal"] or f"passes too, with acceptance {other['acceptance']:.3f}"
            lines += [f"  {other['combine']}{where}", f"      It {fate}."]
        if self.out:
            lines.append(f"\nThe command {'replaced' if self.replaced else 'wrote'} {self.out}.")
        elif self.rule:
            lines.append("\nAdd --out RULE.py to save the rule.")
        return "\n".join(lines)


def _describe(verdict: Verdict) -> dict[str, Any]:
    rule, wrong, rows = verdict.candidate, verdict.wrong, verdict.accepted
    return {
        "split": rule.splitter.name,
        "accept": rule.accept,
        "combine": rule.combine,
        "acceptance": verdict.acceptance,
        "error": {"wrong": wrong, "rows": rows, "interval": [*interval(wrong, rows)]},
        "refusal": verdict.refusal,
    }
