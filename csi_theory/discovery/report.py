"""What `csi discover` prints, as data and as text."""

from textwrap import fill
from typing import Any

from csi_theory.checks.measure import CONFIDENCE, Rate
from csi_theory.discovery.audit import Verdict
from csi_theory.discovery.discovery import Discovery

LEGEND = "x and y are the two parts, and L and R are their labels."
CAUTION = (
    "A rule found on small problems can fail on large ones: a digit sum modulo 100 looks like a"
    " plain sum until it reaches 100. Read the rule, and test it on any large labels that you have."
)


def describe(result: Discovery) -> dict[str, Any]:
    return {
        "found": result.found is not None,
        "rule": result.found and _describe_rule(result.found),
        "runners_up": [_describe_rule(verdict) for verdict in result.runners_up],
        "reason": result.reason,
        "missing": result.missing,
        "guessed_parts": result.guessed,
        "confidence": CONFIDENCE,
        "caution": CAUTION if result.found else None,
    }


def _describe_rule(verdict: Verdict) -> dict[str, Any]:
    rule, wrong, rows = verdict.candidate, verdict.wrong, verdict.accepted
    return {
        "split": rule.splitter.name,
        "accept": rule.accept,
        "combine": rule.combine,
        "acceptance": verdict.acceptance,
        "error": {"wrong": wrong, "rows": rows, "interval": Rate(wrong, rows).interval},
        "refusal": verdict.refusal,
    }


def as_text(report: dict[str, Any]) -> str:
    rule = report["rule"]
    lines = _found(report) if rule else [f"No rule was found: {report['reason']}."]
    if report["runners_up"]:
        lines.append("\nThe runners-up:" if rule else f"\nThese came nearest. {LEGEND}")
    for other in report["runners_up"]:
        where = "" if other["accept"] == "True" else f", accepted if {other['accept']}"
        fate = other["refusal"] or f"passes too, with acceptance {other['acceptance']:.3f}"
        lines += [f"  {other['combine']}{where}", f"      It {fate}."]
    if report["out"]:
        done = "replaced" if report["replaced"] else "wrote"
        lines += ["", fill(CAUTION, 80), f"The command {done} {report['out']}."]
    elif rule:
        lines += ["", fill(CAUTION, 80), "Add --out RULE.py to save the rule."]
    return "\n".join(lines)


def _found(report: dict[str, Any]) -> list[str]:
    rule, error = report["rule"], report["rule"]["error"]
    smallest, largest = report["seed_sizes"]
    low, high = error["interval"]
    lines = [
        f"A rule was found. {LEGEND}",
        *(f"  {key:12}{rule[key]}" for key in ("split", "accept", "combine")),
        f"  acceptance  {rule['acceptance']:.3f} at sizes {smallest}..{largest}",
        f"  error       {error['wrong']} of {error['rows']:,} rows that the search"
        f" did not see ({CONFIDENCE:.0%} interval {low:g} to {high:.4f})",
    ]
    if report["guessed_parts"]:
        lines.append("The seed model labelled the parts of those rows.")
    return lines
